package charset

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func TestDecoderMatchesBOMOverride(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a\x00", "\x00b", "a\x00b\x00c\x00d\x00e\x00", "\x00a\x00b\x00c\x00d", "plain text", "\xe9", "\x16\x04", "\x3d\xd8", "\x00\xde", "\xd8\x3d\xde\x00", "\xff\xfe"}
	for _, name := range []string{"", "utf-16", "utf-16le", "utf-16be", "windows-1252", "ibm037", "shift_jis", "iso-2022-jp", "gb18030"} {
		declared, err := Lookup(name)
		if err != nil {
			t.Fatal(err)
		}
		for round := range 2000 {
			text := []byte([]string{"", "\xff\xfe", "\xfe\xff", "\xef\xbb\xbf"}[round%4])
			for range rng.IntN(2 + round%7*round%11*30) {
				text = append(text, pieces[rng.IntN(len(pieces))]...)
			}
			var in io.Reader = bytes.NewReader(text)
			if round%5 == 0 {
				in = iotest.OneByteReader(in)
			}
			expected, _, _ := transform.Bytes(unicode.BOMOverride(declared.NewDecoder()), text)
			if got, err := io.ReadAll(transform.NewReader(in, NewDecoder(declared))); err != nil || !bytes.Equal(got, expected) {
				t.Fatalf("%s: %q gives %q, %v; expected %q", name, text, got, err, expected)
			}
		}
	}
}

func TestDecode(t *testing.T) {
	for _, c := range []struct{ charset, raw, expected string }{
		{"", "caf\xe9", "caf\xe9"},
		{"UTF-8", "\xef\xbb\xbfcaf\xe9", "caf\xe9"},
		{"", "\xff\xfea\x00\xe9\x00", "aé"},
		{"CP1252", "\xef\xbb\xbfé", "é"},
		{"CP1252", "\x80", "€"},
		{"Windows-1252", "\x80", "€"},
		{"latin-1", "\x80\xe9", "\u0080é"},
		{"ISO8859_15", "\xa4", "€"},
		{"utf16le", "a\x00", "a"},
		{"cp437", "\x82", "é"},
		{"macRoman", "\x8e", "é"},
		{"Windows-31J", "\x82\xa0", "あ"},
		{"eucJP", "\xa4\xa2", "あ"},
		{"cp936", "\xc4\xe3", "你"},
		{"koi8_r", "\xc1", "а"},
	} {
		if got, err := Decode([]byte(c.raw), c.charset); string(got) != c.expected || err != nil {
			t.Errorf("%q as %q: got %q, %v", c.raw, c.charset, got, err)
		}
	}
	for _, name := range []string{"klingon", "UTF-7"} {
		if _, err := Lookup(name); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestNewReader(t *testing.T) {
	for _, c := range []struct {
		name, raw, text string
		info            Info
	}{
		{"", "", "", Info{"UTF-8", 0, true}},
		{"", "a", "a", Info{"UTF-8", 0, true}},
		{"", "\ufeff\ufeffa\ufeff", "a\ufeff", Info{"UTF-8", 6, true}},
		{"cp1252", "\ufeffé", "é", Info{"UTF-8", 3, true}},
		{"cp1252", "\xe9", "é", Info{"windows-1252", 0, false}},
		{"", "\xff\xfea\x00", "a", Info{"UTF-16LE", 2, false}},
		{"utf-16le", "\xfe\xff\x00a", "a", Info{"UTF-16BE", 2, false}},
	} {
		r, info, err := NewReader(iotest.OneByteReader(strings.NewReader(c.raw)), c.name)
		if err != nil {
			t.Fatal(err)
		}
		text, err := io.ReadAll(r)
		if string(text) != c.text || info != c.info || err != nil {
			t.Errorf("%q as %q: got %q, %+v, %v; expected %q, %+v", c.raw, c.name, text, info, err, c.text, c.info)
		}
	}
}

func BenchmarkDecoder(b *testing.B) {
	for _, name := range []string{"utf-16le", "windows-1252"} {
		enc, _ := Lookup(name)
		raw, _ := enc.NewEncoder().Bytes(bytes.Repeat([]byte("1042,Renée Smith,renee@example.com,2024-05-17,199.90\n"), 1000))
		text := make([]byte, 2*len(raw))
		for label, decoder := range map[string]transform.Transformer{"charset": NewDecoder(enc), "x-text": enc.NewDecoder()} {
			b.Run(name+"/"+label, func(b *testing.B) {
				b.SetBytes(int64(len(raw)))
				for b.Loop() {
					decoder.Reset()
					if _, _, err := decoder.Transform(text, raw, true); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
