package mem

import "unsafe"

// Arena hands out strings that all end their life at the next Reset.
type Arena struct{ buf []byte }

// Buffer returns an empty slice with room for at least n bytes. Append to it,
// beyond n if need be, and pass the result to Keep before the next call.
func (a *Arena) Buffer(n int) []byte {
	if cap(a.buf)-len(a.buf) < n {
		a.buf = make([]byte, 0, max(n, min(2*cap(a.buf), 4<<20), 4<<10))
	}
	return a.buf[len(a.buf):]
}

// Keep turns a slice from Buffer into a string.
func (a *Arena) Keep(b []byte) string {
	if unsafe.SliceData(b) == unsafe.SliceData(a.buf[len(a.buf):]) {
		a.buf = a.buf[:len(a.buf)+len(b)]
	}
	return String(b)
}

// Copy returns a copy of s in the arena.
func (a *Arena) Copy(s string) string { return a.Keep(append(a.Buffer(len(s)), s...)) }

// Reset makes the arena's memory available again.
func (a *Arena) Reset() { a.buf = Recycle(a.buf) }

// Slab hands out slices that all end their life at the next Reset.
type Slab[T any] struct{ free, all []T }

// Take returns n elements with arbitrary contents.
func (s *Slab[T]) Take(n int) []T {
	if len(s.free) < n {
		s.all = make([]T, max(n, min(2*len(s.all), 1<<17), 64))
		s.free = s.all
	}
	taken := s.free[:n:n]
	s.free = s.free[n:]
	return taken
}

// Reset makes the slab's memory available again.
func (s *Slab[T]) Reset() {
	if Poison {
		clear(s.all[:len(s.all)-len(s.free)])
	}
	s.free = s.all
}
