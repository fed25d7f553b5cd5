"""Extracts from images what views need: perceptual hashes for logo detection, and text by OCR."""
