package host

// LockFor is Lock with a term that a test can wait for.
var LockFor = lock
