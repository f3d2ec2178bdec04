package digest

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/murmur3"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/transform/rubycompat"
)

// Method gives the fingerprint of a value, in the batch's memory. Its errors
// never quote the value. It is not safe for concurrent use.
type Method func(b *event.Batch, v event.Value) (event.Value, error)

// ErrPrefix is NewMethod's complaint about the key of IPV4_NETWORK.
var ErrPrefix = errors.New("IPV4_NETWORK needs the number of bits to keep, from 0 to 128, as its key")

var (
	errNotAddress = errors.New("it is not an IP address, or has fewer bits than the key")
	errNotText    = errors.New("it is not text")
)

// NewMethod takes MD5, SHA1, SHA256, SHA384, SHA512, MURMUR3, MURMUR3_128, IPV4_NETWORK or
// PUNCTUATION. Digests are written in hexadecimal unless inBase64 is set.
func NewMethod(name string, key []byte, inBase64 bool) (Method, error) {
	encode := AppendHex
	if inBase64 {
		encode = base64.StdEncoding.AppendEncode
	}
	switch name {
	case "MURMUR3":
		return murmur32, nil
	case "MURMUR3_128":
		return murmur128(encode), nil
	case "IPV4_NETWORK":
		return network(string(key))
	case "PUNCTUATION":
		return punctuation, nil
	}
	return newHashMethod(name, key, encode)
}

// Each is m for a single value, and gives an array one fingerprint per element.
func (m Method) Each(b *event.Batch, v event.Value) (event.Value, error) {
	if v.Kind() != event.KindArray {
		return m(b, v)
	}
	results := b.Values(len(v.Array()))
	for _, item := range v.Array() {
		result, err := m(b, item)
		if err != nil {
			return result, err
		}
		results = append(results, result)
	}
	return event.Array(results), nil
}

func textOf(b *event.Batch, v event.Value) string {
	if s, ok := v.Str(); ok {
		return s
	}
	return b.Keep(AppendText(b.Buffer(64), b, v))
}

// AppendText appends the text that stands for v in a fingerprint. The elements
// of an array are joined by bars, as are the keys and values of a hash, in
// order of key.
func AppendText(dst []byte, b *event.Batch, v event.Value) []byte {
	switch v.Kind() {
	case event.KindArray:
		for i, item := range v.Array() {
			if i > 0 {
				dst = append(dst, '|')
			}
			dst = AppendText(dst, b, item)
		}
	case event.KindObject:
		fields := v.Object().Fields
		fields = append(b.NewObject(len(fields)).Fields, fields...)
		slices.SortFunc(fields, func(x, y event.Field) int { return strings.Compare(x.Key.String(), y.Key.String()) })
		for i, f := range fields {
			if i > 0 {
				dst = append(dst, '|')
			}
			dst = AppendText(append(append(dst, f.Key.String()...), '|'), b, f.Value)
		}
	default:
		dst = v.AppendText(dst)
	}
	return dst
}

// murmurInput is the value's text, but an integer's eight bytes.
func murmurInput(b *event.Batch, v event.Value) []byte {
	if v.Kind() == event.KindInt {
		return binary.LittleEndian.AppendUint64(b.Buffer(8), uint64(v.Int()))
	}
	return mem.Bytes(textOf(b, v))
}

func murmur32(b *event.Batch, v event.Value) (event.Value, error) {
	return event.Int(int64(murmur3.Sum32(murmurInput(b, v)))), nil
}

func murmur128(encode func(dst, sum []byte) []byte) Method {
	const seed = 2 // as in Logstash
	sum := make([]byte, 16)
	return func(b *event.Batch, v event.Value) (event.Value, error) {
		input := murmurInput(b, v)
		if v.Kind() == event.KindInt && v.Int() == int64(int32(v.Int())) {
			input = input[:4]
		}
		h1, h2 := murmur3.SeedSum128(seed, seed, input)
		binary.LittleEndian.PutUint64(sum, h1)
		binary.LittleEndian.PutUint64(sum[8:], h2)
		return event.String(b.Keep(encode(b.Buffer(32), sum))), nil
	}
}

func network(key string) (Method, error) {
	bits, err := strconv.Atoi(key)
	if err != nil || bits < 0 || bits > 128 {
		return nil, ErrPrefix
	}
	return func(b *event.Batch, v event.Value) (event.Value, error) {
		s := b.Text(v)
		if s == "" {
			return v, nil // an empty cell has nothing to hide
		}
		address, err := netip.ParseAddr(rubycompat.Trim(s))
		if err != nil || bits > address.BitLen() {
			return event.Null(), errNotAddress
		}
		masked := netip.PrefixFrom(address, bits).Masked().Addr()
		return event.String(b.Keep(masked.AppendTo(b.Buffer(48)))), nil
	}, nil
}

func punctuation(b *event.Batch, v event.Value) (event.Value, error) {
	if v.IsNull() {
		return v, nil
	}
	s, ok := v.Str()
	if !ok {
		return event.Null(), errNotText
	}
	return event.String(b.Keep(rubycompat.AppendPunctuation(b.Buffer(len(s)), s))), nil
}
