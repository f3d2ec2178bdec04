package extractor

import (
	"strings"
	"testing"
)

func TestDeclaredEncoding(t *testing.T) {
	for _, c := range []struct {
		isHTML           bool
		document, suffix string
	}{
		{true, `<meta charset="koi8-r">` + "\xc1", "а"},
		{true, `<meta http-equiv="Content-Type" content="text/html; charset=iso-8859-1">` + "\x80", "€"},
		{true, `<!-- <meta charset="koi8-r"> -->é`, "é"},
		{true, `<meta charset="utf-16">é`, "é"},
		{true, strings.Repeat(" ", 2000) + "é", "é"},
		{false, `<?xml version="1.0" encoding="ISO-8859-1"?>` + "\xe9", "é"},
		{false, `<?xml version="1.0" encoding="UTF-16"?>é`, "é"},
	} {
		enc, err := markupFormat{html: c.isHTML}.findDeclaredEncoding(c.document)
		if err != nil {
			t.Fatal(err)
		}
		text, err := payloadEncoding{encoding: enc}.decode(c.document)
		if err != nil || !strings.HasSuffix(text, c.suffix) {
			t.Errorf("%q: got %q, %v; expected the suffix %q", c.document, text, err, c.suffix)
		}
	}
}
