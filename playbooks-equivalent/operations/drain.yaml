# bootstrap node drain.

- {id: drain}   # one node at a time: check the quorum, cordon, and evict its pods
