//go:build !linux && !darwin && !windows

package state

func readBootID() string { return "" }
