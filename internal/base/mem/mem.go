// Package mem holds all of datastash's unsafe code:
// views that do not copy, arenas that are recycled, and vectorised byte scans.
//
// A string made here lives only as long as the buffer behind it is left
// alone. Copy whatever outlives its batch, with strings.Clone.
package mem

import "unsafe"

// Poison makes Recycle scribble over buffers, so that tests notice a string
// that outlived its batch.
var Poison bool

// Recycle empties b for reuse.
func Recycle(b []byte) []byte {
	if Poison {
		for i := range b {
			b[i] = 0xDB
		}
	}
	return b[:0]
}

// String views b as a string.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes views s as bytes, which must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// OffsetIn returns the offset of part, if its bytes lie within those of whole.
func OffsetIn(whole, part string) (offset int, ok bool) {
	distance := uintptr(unsafe.Pointer(unsafe.StringData(part))) - uintptr(unsafe.Pointer(unsafe.StringData(whole)))
	return int(distance), len(part) <= len(whole) && distance <= uintptr(len(whole)-len(part))
}

// Ref is a pointer whose type its holder remembers.
type Ref struct{ p unsafe.Pointer }

// RefTo forgets the type of p.
func RefTo[T any](p *T) Ref { return Ref{unsafe.Pointer(p)} }

// Pointer undoes RefTo.
func (r Ref) Pointer[T any]() *T { return (*T)(r.p) }

// StringRef points at the bytes of s.
func StringRef(s string) Ref { return Ref{unsafe.Pointer(unsafe.StringData(s))} }

// Text undoes StringRef, given the length.
func (r Ref) Text(n int) string {
	// Unlike unsafe.String, this has no range check; it runs for every cell.
	return *(*string)(unsafe.Pointer(&struct {
		p unsafe.Pointer
		n int
	}{r.p, n}))
}

// SliceRef points at the elements of s.
func SliceRef[T any](s []T) Ref { return Ref{unsafe.Pointer(unsafe.SliceData(s))} }

// Slice undoes SliceRef, given the length.
func (r Ref) Slice[T any](n int) []T { return unsafe.Slice((*T)(r.p), n) }
