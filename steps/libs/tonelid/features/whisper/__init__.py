"""Whisper's network, on ONNX Runtime."""
