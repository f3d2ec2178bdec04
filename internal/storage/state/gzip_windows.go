package state

import "os"

// registerWriter takes no lock, since Windows exposes no partial append.
func registerWriter(_ *os.File, ifOnlyWriter func() error) error { return ifOnlyWriter() }
