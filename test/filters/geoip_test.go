package filters_test

import (
	"path/filepath"
	"testing"

	"datastash/test/patterns/geodb"
)

func BenchmarkGeoIP(b *testing.B) {
	dir := b.TempDir()
	if err := geodb.Write(dir); err != nil {
		b.Fatal(err)
	}
	measure(b, `geoip { source => "ip" database => "`+filepath.Join(dir, "city.mmdb")+`" }`, `{"ip":"192.0.2.9"}`)
}
