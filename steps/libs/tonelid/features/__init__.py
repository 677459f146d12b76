"""VAD, MFCCs, F0 and the encoders."""
