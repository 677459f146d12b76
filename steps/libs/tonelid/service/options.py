"""The commands' options, as query parameters."""

from http import HTTPStatus
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import QueryParams

from tonelid.audio.conforming import MAX_CHANNELS, MAX_RATE, MIN_RATE
from tonelid.audio.decoders import MAX_HOURS, RAW_SUFFIXES, RawFormat
from tonelid.errors import TonelidError
from tonelid.model import SHORTEST_TURN
from tonelid.model.decision import DEFAULT_POLICY, Policy, parse_priors
from tonelid.service.limits import Refusal
from tonelid.service.samples import SAMPLE_BYTES

# A fixed list, since FFmpeg also has formats that open other files and devices.
_RAW_CODECS = sorted({raw.codec for raw in RAW_SUFFIXES.values()})
_REPEATABLE = ("languages", "prior")

Number = Annotated[int, Field(ge=0)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, alias_generator=lambda name: name.replace("_", "-"))

    languages: str = Field("", description="a shortlist, such as en,de; other languages count as unknown")
    prior: str = Field("", description="such as eng=0.6,unknown=0.1")
    min_probability: float = Field(DEFAULT_POLICY.min_probability, description="answer unknown below this")
    closed_set: bool = Field(DEFAULT_POLICY.closed_set, description="the language is certainly one of the targets")
    raw: str | None = Field(None, description=f"for audio with no header: {', '.join(_RAW_CODECS)}")
    rate: int = Field(RawFormat.rate, ge=MIN_RATE, le=MAX_RATE, description="of raw audio, in Hz")
    channels: int = Field(RawFormat.channels, ge=1, le=MAX_CHANNELS, description="of raw audio")

    @classmethod
    def of(cls, query: QueryParams) -> Self:
        given = {name: ",".join(query.getlist(name)) if name in _REPEATABLE else query[name] for name in query}
        try:
            options = cls.model_validate({name.replace("_", "-"): text for name, text in given.items()})
        except ValidationError as error:
            first = error.errors()[0]
            cause = "there is no such option" if first["type"] == "extra_forbidden" else first["msg"].lower()
            raise Refusal(HTTPStatus.BAD_REQUEST, f"{first['loc'][0]}: {cause}") from None
        return options

    @classmethod
    def parameters(cls) -> list[dict[str, Any]]:
        """As OpenAPI describes them."""
        return [
            {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}
            for name, schema in cls.model_json_schema()["properties"].items()
        ]

    def raw_format(self) -> RawFormat | None:
        if self.raw is None:
            if self.model_fields_set & {"rate", "channels"}:
                raise TonelidError("rate and channels describe audio with no header, so they need raw")
            return None
        if self.raw not in _RAW_CODECS:
            raise TonelidError(f"raw: expected one of {', '.join(_RAW_CODECS)}")
        return RawFormat(self.raw, self.rate, self.channels)

    def policy(self) -> Policy:
        return Policy(self.closed_set, self.languages, parse_priors(self.prior), self.min_probability)


class UploadOptions(Options):
    channel: Number | Literal["each"] | None = Field(None, description="one channel, from 0, or each apart")
    track: Number | None = Field(None, description="the audio track, from 0")


class AskingOptions(Options):
    question: str | None = Field(None, alias="is", description="answer yes or no for this language")
    system: str | None = Field(None, description="which of the model's systems decides")
    first_seconds: float | None = Field(
        None, gt=0, le=MAX_HOURS * 3600, description="answer once this much speech has come"
    )
    until: float | None = Field(None, gt=0, le=1, description="answer once an answer is this probable")


class IdentifyOptions(UploadOptions, AskingOptions):
    whole: bool = Field(False, description="hear everything, even once sure")


class SegmentOptions(UploadOptions):
    shortest_turn: float = Field(SHORTEST_TURN, gt=0, description="in seconds of speech")


class CallOptions(AskingOptions):
    raw: str | None = Field(None, description=f"required: {', '.join(SAMPLE_BYTES)}")
    channel: Number | None = Field(None, description="only this channel, from 0")

    def raw_format(self) -> RawFormat:
        if self.raw not in SAMPLE_BYTES:
            raise TonelidError(f"raw: expected one of {', '.join(SAMPLE_BYTES)}")
        if (self.channel or 0) >= self.channels:
            raise TonelidError(f"the call has no channel {self.channel}: it has {self.channels}, counted from 0")
        return RawFormat(self.raw, self.rate, self.channels)
