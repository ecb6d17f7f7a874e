"""Training of the network on labelled pieces, and on solos synthesized from them."""
