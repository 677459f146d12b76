"""The IPA for each letter and diacritic of the alphabets that ship with the recipe."""


def _pairs(text: str) -> dict[str, str]:
    """Alternate words are a spelling and its IPA. ◌ carries a diacritic, and alone stands for nothing."""
    words = text.replace("◌", "\0").split()
    return {spelling: ipa.replace("\0", "") for spelling, ipa in zip(words[::2], words[1::2], strict=True)}


X_SAMPA = {letter: letter for letter in "abcdefhijklmnopqrstuvwxyz"} | _pairs(r"""
    g ɡ   A ɑ   B β   C ç   D ð   E ɛ   F ɱ   G ɣ   H ɥ   I ɪ   J ɲ   K ɬ   L ʎ   M ɯ   N ŋ   O ɔ   P ʋ   Q ɒ
    R ʁ   S ʃ   T θ   U ʊ   V ʌ   W ʍ   X χ   Y ʏ   Z ʒ   @ ə   { æ   } ʉ   & ɶ   ? ʔ
    1 ɨ   2 ø   3 ɜ   4 ɾ   5 ɫ   6 ɐ   7 ɤ   8 ɵ   9 œ
    h\ ɦ   j\ ʝ   l\ ɺ   p\ ɸ   r\ ɹ   s\ ɕ   v\ ʋ   x\ ɧ   z\ ʑ   B\ ʙ   G\ ɢ   H\ ʜ   I\ ᵻ   J\ ɟ   K\ ɮ
    L\ ʟ   M\ ɰ   N\ ɴ   R\ ʀ   U\ ᵿ   X\ ħ   @\ ɘ   3\ ɞ   ?\ ʕ   <\ ʢ   >\ ʡ
    O\ ʘ   |\ ǀ   |\|\ ǁ   !\ ǃ   =\ ǂ
    d` ɖ   l` ɭ   n` ɳ   r` ɽ   r\` ɻ   s` ʂ   t` ʈ   z` ʐ   @` ɚ   3` ɝ
    b_< ɓ   d_< ɗ   d`_< ᶑ   J\_< ʄ   g_< ɠ   G\_< ʛ   p_< ƥ   t_< ƭ   c_< ƈ   k_< ƙ   q_< ʠ
    : ː   :\ ˑ   ` ˞   ~ ◌̃   _~ ◌̃   = ◌̩   _= ◌̩   ' ʲ   _j ʲ   _w ʷ   _h ʰ   _> ʼ   _G ˠ   _?\ ˤ   _l ˡ   _n ⁿ
    _0 ◌̥   _v ◌̬   _t ◌̤   _k ◌̰   _d ◌̪   _a ◌̺   _m ◌̻   _N ◌̼   _e ◌̴   _} ◌̚   _^ ◌̯   _X ◌̆
    _+ ◌̟   _- ◌̠   _" ◌̈   _x ◌̽   _r ◌̝   _o ◌̞   _A ◌̘   _q ◌̙   _O ◌̹   _c ◌̜   _ ◌͡
    _T ◌̋   _H ◌́   _M ◌̄   _L ◌̀   _B ◌̏   _R ◌̌   _/ ◌̌   _F ◌̂   _\ ◌̂
    _1 ¹   _2 ²   _3 ³   _4 ⁴   _5 ⁵   _6 ⁶
    " ˈ   % ˌ   . .   - .   -\ ‿   ^ ◌   ! ◌   <R> ◌   <F> ◌
""")

# With TIMIT's additions. Stress digits matter only to AH and ER.
ARPABET = _pairs("""
    AA ɑ   AE æ   AH ʌ   AO ɔ   AW aʊ   AX ə   AX-H ə̥   AXR ɚ   AY aɪ   EH ɛ   ER ɝ   EY eɪ   IH ɪ   IX ɨ   IY i
    OW oʊ   OY ɔɪ   UH ʊ   UW u   UX ʉ   AH0 ə   ER0 ɚ   0 ◌   1 ◌   2 ◌
    B b   CH tʃ   D d   DH ð   DX ɾ   EL l̩   EM m̩   EN n̩   ENG ŋ̍   F f   G ɡ   HH h   H h   HV ɦ   JH dʒ   K k
    L l   M m   N n   NG ŋ   NX ɾ̃   P p   Q ʔ   R ɹ   S s   SH ʃ   T t   TH θ   V v   W w   WH ʍ   Y j   Z z   ZH ʒ
    BCL b̚   DCL d̚   GCL ɡ̚   PCL p̚   TCL t̚   KCL k̚   CL cl   VCL cl
    _B ◌   _I ◌   _E ◌   _S ◌
""")

# The specification was not available, so this holds only labels that OGI's corpora and software are known to use.
_WORLDBET_STOPS = _pairs("""
    p p   b b   t t   d d   k k   g ɡ   q q   t[ t̪   d[ d̪   tr ʈ   dr ɖ
""")
_WORLDBET_AFFRICATES = _pairs("""
    tS tʃ   dZ dʒ   ts ts   dz dz   pf pf   cC cç   tsr ʈʂ
""")
WORLDBET = (
    _WORLDBET_STOPS
    | _WORLDBET_AFFRICATES
    | {f"{stop}c": f"{ipa}\u031a" for stop, ipa in _WORLDBET_STOPS.items()}
    | {f"{affricate}c": f"{ipa[0]}\u031a" for affricate, ipa in _WORLDBET_AFFRICATES.items()}
    | {f"{stop}h": f"{ipa}ʰ" for stop, ipa in (_WORLDBET_STOPS | _WORLDBET_AFFRICATES).items()}
    | {f"{stop}H": f"{ipa}ʱ" for stop, ipa in (_WORLDBET_STOPS | _WORLDBET_AFFRICATES).items()}
    | _pairs("""
        i i   I ɪ   e e   E ɛ   @ æ   a a   A ɑ   & ə   3 ɜ   3r ɝ   &r ɚ   u u   U ʊ   o o   ^ ʌ   > ɔ
        y y   Y ʏ   7 ø   8 œ   2 ɤ   4 ɯ   5 ɒ   6 ɶ   ix ɨ   ux ʉ   Ix ᵻ   ax ɐ
        ei ei   aI aɪ   aU aʊ   oU oʊ   >i ɔi   iU iʊ
        c c   ? ʔ   vc cl   uc cl   f f   v v   T θ   D ð   s s   z z   S ʃ   Z ʒ   h h   hv ɦ
        F ɸ   V β   sr ʂ   zr ʐ   C ç   x x   G ɣ   X χ   K ʁ
        m m   n n   N ŋ   n~ ɲ   nr ɳ   n[ n̪   l l   L ʎ   lr ɭ   9 ɹ   9r ɻ   j j   w w   W ʍ
        r r   r( ɾ   rr ɽ   R ʀ   d_( ɾ   t_( ɾ   th_( ɾ   n_( ɾ̃
        : ː   _: ː   = ◌̩   _h ʰ   _0 ◌̥   _v ◌̬   _~ ◌̃   _? ◌̰   _x ◌̈   _r ˞   _j ʲ   _w ʷ
    """)
)
