// Package geodb makes small geoip databases for tests, of invented places.
package geodb

import (
	"bytes"
	"errors"
	"net"
	"os"
	"path/filepath"

	"github.com/maxmind/mmdbwriter"
	mm "github.com/maxmind/mmdbwriter/mmdbtype"
)

// Write puts city.mmdb and asn.mmdb in dir. Both know 192.0.2.0/24; the first
// also knows 2001:db8::/32, and 198.51.100.0/24 without a location.
func Write(dir string) error {
	named := func(key, code, name mm.String) mm.Map { return mm.Map{key: code, "names": mm.Map{"en": name}} }
	country := named("iso_code", "NZ", "New Zealand")
	return errors.Join(
		write(filepath.Join(dir, "city.mmdb"), "GeoLite2-City", map[string]mm.Map{
			"192.0.2.0/24": {
				"city":         mm.Map{"names": mm.Map{"en": mm.String("Exampleton")}},
				"continent":    named("code", "OC", "Oceania"),
				"country":      country,
				"postal":       mm.Map{"code": mm.String("0110")},
				"subdivisions": mm.Slice{named("iso_code", "N", "North"), named("iso_code", "NTL", "Northland")},
				"location":     mm.Map{"latitude": mm.Float64(-35.5), "longitude": mm.Float64(174.25), "time_zone": mm.String("Pacific/Auckland")},
			},
			"2001:db8::/32":   {"country": country, "location": mm.Map{"latitude": mm.Float64(0), "longitude": mm.Float64(1.5)}},
			"198.51.100.0/24": {"country": country},
		}),
		write(filepath.Join(dir, "asn.mmdb"), "GeoLite2-ASN", map[string]mm.Map{
			"192.0.2.0/24": {"autonomous_system_number": mm.Uint32(64500), "autonomous_system_organization": mm.String("Example Net")},
		}))
}

func write(path, kind string, records map[string]mm.Map) error {
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: kind, IncludeReservedNetworks: true})
	if err != nil {
		return err
	}
	for text, record := range records {
		_, network, _ := net.ParseCIDR(text)
		if err := tree.Insert(network, record); err != nil {
			return err
		}
	}
	var data bytes.Buffer
	if _, err := tree.WriteTo(&data); err != nil {
		return err
	}
	return os.WriteFile(path, data.Bytes(), 0o644)
}
