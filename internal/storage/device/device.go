// Package device writes to destinations that cannot be rewound or replaced.
package device

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// Device is a terminal, a pipe, or whatever the shell has put behind a descriptor.
type Device struct {
	name    string // its path, if file is nil
	file    *os.File
	opened  bool // file is ours to close
	started bool
}

// Stdout returns standard output.
func Stdout() *Device { return &Device{name: "standard output", file: os.Stdout} }

// Find returns the device at an absolute path, or nil for an ordinary file.
func Find(path string) *Device {
	switch path {
	case "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1":
		return Stdout()
	case "/dev/stderr", "/dev/fd/2", "/proc/self/fd/2":
		return &Device{name: "standard error", file: os.Stderr}
	}
	info, err := os.Stat(path)
	if strings.HasPrefix(path, "/dev/fd/") || err == nil && info.Mode()&(fs.ModeDevice|fs.ModeNamedPipe) != 0 {
		return &Device{name: path}
	}
	return nil
}

// Write writes data, and before the first data the header.
func (d *Device) Write(header string, data []byte) (err error) {
	if d.file == nil {
		if d.file, err = os.OpenFile(d.name, os.O_WRONLY|os.O_APPEND, 0); err != nil {
			return err
		}
		d.opened = true
	}
	if !d.started {
		data, d.started = append([]byte(header), data...), true
	}
	if _, err = d.file.Write(data); errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("%s was closed by its reader before all rows were written", d.name)
	}
	return err
}

// Close closes the device if Write has opened it. d may be nil.
func (d *Device) Close() error {
	if d == nil || !d.opened {
		return nil
	}
	return d.file.Close()
}
