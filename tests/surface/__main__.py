"""Adds what is new to docs/public-names.txt. It never takes anything away."""

import sys

from tests.surface import listing, live

surface = live.surface()
broken, added = listing.differences(listing.read(), surface)
if broken:
    sys.exit("\n".join(["Nothing was written, since promises would be broken:", *broken]))
listing.write(surface)
print("\n".join(added))
