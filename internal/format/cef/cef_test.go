package cef

import (
	"maps"
	"strings"
	"testing"
)

func FuzzRoundTrip(f *testing.F) {
	f.Add(`a|b\`, "x=1 y=\\n\nz")
	f.Add("CEF:0|", `CEF:0|a|b|c|d|e|f|k.l[0]=1 m\=`)
	f.Fuzz(func(t *testing.T, vendor, value string) {
		if message, err := Parse(value); err == nil {
			_ = maps.Collect(message.Extensions()) // must not panic
		}
		if strings.ContainsAny(vendor, "\r\n") || strings.Contains(value, "\r") || strings.TrimRight(value, " \t") != value {
			return // the format normalizes these
		}
		message, err := Parse("CEF:0|" + EscapeHeader(vendor) + "|p|v|s|n|1|msg=" + EscapeValue(value) + " last=1")
		if expected := map[string]string{"msg": value, "last": "1"}; err != nil || message.Header[1] != vendor || !maps.Equal(maps.Collect(message.Extensions()), expected) {
			t.Errorf("vendor %q and value %q became %+v, %v", vendor, value, message, err)
		}
	})
}
