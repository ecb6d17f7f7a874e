"""Analysts' labels: readers for DCML tables and RomanText, and a RomanText writer."""
