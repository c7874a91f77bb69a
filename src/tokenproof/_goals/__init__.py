"""Which tokens a manipulation aims at. Training moves their scores, and a comparison measures them."""
