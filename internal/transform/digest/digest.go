// Package digest hashes values, to identify them or to hide them.
package digest

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"

	"datastash/event"

	"datastash/internal/base/mem"
)

var hashConstructors = map[string]func() hash.Hash{
	"MD5":    md5.New,
	"SHA1":   sha1.New,
	"SHA256": sha256.New,
	"SHA384": sha512.New384,
	"SHA512": sha512.New,
}

// newHashMethod returns the Method for one of hashConstructors. With a key that is not nil, it computes the HMAC.
func newHashMethod(algorithm string, key []byte, encode func(dst, sum []byte) []byte) (Method, error) {
	newHash := hashConstructors[algorithm]
	if newHash == nil {
		return nil, fmt.Errorf("%q is not a hash algorithm", algorithm)
	}
	h := newHash()
	if key != nil {
		h = hmac.New(newHash, key)
	}
	buffer := make([]byte, 0, h.Size())
	return func(b *event.Batch, v event.Value) (event.Value, error) {
		h.Reset()
		h.Write(mem.Bytes(textOf(b, v)))
		sum := h.Sum(buffer)
		return event.String(b.Keep(encode(b.Buffer(2*len(sum)), sum))), nil
	}, nil
}

// AppendHex appends sum in lower-case hexadecimal. It takes four bytes at a
// time, because package hex would add a third to the cost of a SHA-256.
func AppendHex(dst, sum []byte) []byte {
	const ones = 0x0101010101010101
	for ; len(sum) >= 4; sum = sum[4:] {
		w := uint64(binary.BigEndian.Uint32(sum))
		w = (w | w<<16) & 0x0000FFFF0000FFFF
		w = (w | w<<8) & 0x00FF00FF00FF00FF
		w = (w | w<<4) & (ones * 0x0F)
		letters := (w + ones*6) >> 4 & ones
		dst = binary.BigEndian.AppendUint64(dst, w+ones*'0'+letters*('a'-'0'-10))
	}
	return hex.AppendEncode(dst, sum)
}
