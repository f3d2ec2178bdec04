package filter

import (
	"strings"

	"datastash/event"
)

// geoipRecord is what the filter reads of any of MaxMind's layouts.
type geoipRecord struct {
	City         geoipPlace   `maxminddb:"city"`
	Continent    geoipPlace   `maxminddb:"continent"`
	Country      geoipPlace   `maxminddb:"country"`
	Postal       geoipPlace   `maxminddb:"postal"`
	Subdivisions []geoipPlace `maxminddb:"subdivisions"`
	Location     struct {
		Latitude  *float64 `maxminddb:"latitude"`
		Longitude *float64 `maxminddb:"longitude"`
		MetroCode int64    `maxminddb:"metro_code"`
		TimeZone  string   `maxminddb:"time_zone"`
	} `maxminddb:"location"`
	geoipNetwork
	Traits geoipNetwork `maxminddb:"traits"` // where Enterprise keeps the same
}

type geoipPlace struct {
	Code    string `maxminddb:"code"`
	ISOCode string `maxminddb:"iso_code"`
	Names   struct {
		English string `maxminddb:"en"`
	} `maxminddb:"names"`
}

type geoipNetwork struct {
	ASN              int64  `maxminddb:"autonomous_system_number"`
	ASOrganization   string `maxminddb:"autonomous_system_organization"`
	ISP              string `maxminddb:"isp"`
	Organization     string `maxminddb:"organization"`
	Domain           string `maxminddb:"domain"`
	Anonymous        bool   `maxminddb:"is_anonymous"`
	VPN              bool   `maxminddb:"is_anonymous_vpn"`
	Hosting          bool   `maxminddb:"is_hosting_provider"`
	PublicProxy      bool   `maxminddb:"is_public_proxy"`
	ResidentialProxy bool   `maxminddb:"is_residential_proxy"`
	Tor              bool   `maxminddb:"is_tor_exit_node"`
}

// region returns the most specific subdivision.
func (r *geoipRecord) region() geoipPlace {
	if len(r.Subdivisions) == 0 {
		return geoipPlace{}
	}
	return r.Subdivisions[len(r.Subdivisions)-1]
}

func (r *geoipRecord) regionISO() string {
	if r.Country.ISOCode == "" || r.region().ISOCode == "" {
		return ""
	}
	return r.Country.ISOCode + "-" + r.region().ISOCode
}

func (r *geoipRecord) network() *geoipNetwork {
	if r.geoipNetwork != (geoipNetwork{}) {
		return &r.geoipNetwork
	}
	return &r.Traits
}

// geoipField is a result with its legacy name, and its ECS name if it has one.
type geoipField struct {
	legacy, ecs string
	read        func(*geoipRecord) event.Value // null if the record lacks it
}

// name is how the fields option spells it.
func (f geoipField) name() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(f.legacy, "["), "]")
	return name
}

var geoipFields = []geoipField{
	{"city_name", "[geo][city_name]", func(r *geoipRecord) event.Value { return geoipText(r.City.Names.English) }},
	{"continent_code", "[geo][continent_code]", func(r *geoipRecord) event.Value { return geoipText(r.Continent.Code) }},
	{"continent_name", "[geo][continent_name]", func(r *geoipRecord) event.Value { return geoipText(r.Continent.Names.English) }},
	{"country_name", "[geo][country_name]", func(r *geoipRecord) event.Value { return geoipText(r.Country.Names.English) }},
	{"country_code2", "[geo][country_iso_code]", func(r *geoipRecord) event.Value { return geoipText(r.Country.ISOCode) }},
	{"country_code3", "", func(r *geoipRecord) event.Value { return geoipText(r.Country.ISOCode) }},
	{"postal_code", "[geo][postal_code]", func(r *geoipRecord) event.Value { return geoipText(r.Postal.Code) }},
	{"region_name", "[geo][region_name]", func(r *geoipRecord) event.Value { return geoipText(r.region().Names.English) }},
	{"region_code", "[geo][region_code]", func(r *geoipRecord) event.Value { return geoipText(r.region().ISOCode) }},
	{"region_iso_code", "[geo][region_iso_code]", func(r *geoipRecord) event.Value { return geoipText(r.regionISO()) }},
	{"timezone", "[geo][timezone]", func(r *geoipRecord) event.Value { return geoipText(r.Location.TimeZone) }},
	{"[location][lat]", "[geo][location][lat]", func(r *geoipRecord) event.Value { return geoipDegrees(r.Location.Latitude) }},
	{"[location][lon]", "[geo][location][lon]", func(r *geoipRecord) event.Value { return geoipDegrees(r.Location.Longitude) }},
	{"latitude", "[geo][location][lat]", func(r *geoipRecord) event.Value { return geoipDegrees(r.Location.Latitude) }},
	{"longitude", "[geo][location][lon]", func(r *geoipRecord) event.Value { return geoipDegrees(r.Location.Longitude) }},
	{"dma_code", "[mmdb][dma_code]", func(r *geoipRecord) event.Value { return geoipNumber(r.Location.MetroCode) }},
	{"asn", "[as][number]", func(r *geoipRecord) event.Value { return geoipNumber(r.network().ASN) }},
	{"as_org", "[as][organization][name]", func(r *geoipRecord) event.Value { return geoipText(r.network().ASOrganization) }},
	{"isp", "[mmdb][isp]", func(r *geoipRecord) event.Value { return geoipText(r.network().ISP) }},
	{"organization", "[mmdb][organization]", func(r *geoipRecord) event.Value { return geoipText(r.network().Organization) }},
	{"domain", "domain", func(r *geoipRecord) event.Value { return geoipText(r.network().Domain) }},
	{"anonymous", "[ip_traits][anonymous]", func(r *geoipRecord) event.Value { return event.Bool(r.network().Anonymous) }},
	{"anonymous_vpn", "[ip_traits][anonymous_vpn]", func(r *geoipRecord) event.Value { return event.Bool(r.network().VPN) }},
	{"hosting_provider", "[ip_traits][hosting_provider]", func(r *geoipRecord) event.Value { return event.Bool(r.network().Hosting) }},
	{"public_proxy", "[ip_traits][public_proxy]", func(r *geoipRecord) event.Value { return event.Bool(r.network().PublicProxy) }},
	{"residential_proxy", "[ip_traits][residential_proxy]", func(r *geoipRecord) event.Value { return event.Bool(r.network().ResidentialProxy) }},
	{"tor_exit_node", "[ip_traits][tor_exit_node]", func(r *geoipRecord) event.Value { return event.Bool(r.network().Tor) }},
}

var geoipAliases = map[string]string{"autonomous_system_number": "asn", "autonomous_system_organization": "as_org"}

// geoipDefaults returns the usual fields for a type of database, such as GeoLite2-City.
func geoipDefaults(kind string, ecs bool) []string {
	const city = "ip city_name continent_code country_name country_code2 postal_code dma_code region_name timezone location "
	names := city + "country_code3 region_code latitude longitude"
	switch {
	case strings.Contains(kind, "Country"):
		names = "ip country_code2 country_name continent_name"
	case strings.Contains(kind, "ASN"), strings.Contains(kind, "ISP"):
		names = "ip asn as_org isp organization"
	case strings.Contains(kind, "Domain"):
		names = "domain"
	case strings.Contains(kind, "Anonymous"):
		names = "anonymous anonymous_vpn hosting_provider public_proxy residential_proxy tor_exit_node"
	case strings.Contains(kind, "Enterprise"):
		names = "ip country_code2 country_name continent_name region_iso_code region_name city_name location"
	case ecs:
		names = city + "region_iso_code"
	}
	return strings.Fields(names)
}

func geoipFieldTable() string {
	table := []string{"| Legacy field | Under ECS |", "|---|---|", "| `ip` | `ip` |"}
	for _, f := range geoipFields {
		if f.ecs == "" {
			table = append(table, "| `"+f.legacy+"` | |")
		} else {
			table = append(table, "| `"+f.legacy+"` | `"+f.ecs+"` |")
		}
	}
	return strings.Join(table, "\n")
}

func geoipText(s string) event.Value {
	if s == "" {
		return event.Null()
	}
	return event.String(s)
}

func geoipNumber(n int64) event.Value {
	if n == 0 {
		return event.Null()
	}
	return event.Int(n)
}

func geoipDegrees(f *float64) event.Value {
	if f == nil {
		return event.Null()
	}
	return event.Float(*f)
}
