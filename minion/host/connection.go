package host

// Connection is the [Part] that tells of the daemon's connection to its master.
type Connection struct {
	// Up is nil where there is no daemon.
	Up func() bool
}
