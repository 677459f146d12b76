"""IPA, alphabets, phone classes and espeak-ng."""
