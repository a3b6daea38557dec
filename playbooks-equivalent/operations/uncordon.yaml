# bootstrap node uncordon.

- {id: uncordon}   # the nodes that bootstrap has cordoned, and no others
