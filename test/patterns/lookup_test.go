package patterns_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
	"datastash/test/patterns/geodb"
)

func TestUseragent(t *testing.T) {
	const chrome = `{"a":"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.6478.61 Safari/537.36"}`
	const other = `{"ua_name":"Other","ua_device":"Other","ua_os":"Other","ua_os_name":"Other","ua_os_full":"Other"}`
	check(t, []filterCase{
		{name: "legacy", filter: `useragent { source => "a" target => "a" }`, in: chrome,
			out: `{"a":{"name":"Chrome","version":"126.0.6478.61","major":"126","minor":"0","patch":"6478","device":"Mac","os":"Mac OS X","os_name":"Mac OS X",
				"os_full":"Mac OS X 10.15.7","os_version":"10.15.7","os_major":"10","os_minor":"15","os_patch":"7"}}`},
		{name: "ECS", filter: `useragent { source => "a" ecs_compatibility => v8 add_field => { "v" => "%{[@metadata][filter][user_agent][version][major]}" } }`, in: chrome,
			out: `{"v":"126","user_agent":{"name":"Chrome","version":"126.0.6478.61","device":{"name":"Mac"},"os":{"name":"Mac OS X","version":"10.15.7","full":"Mac OS X 10.15.7"}}}`},
		{name: "unknown or missing", filter: `useragent { source => "a" prefix => "ua_" lru_cache_size => 1 }`,
			in: lines(`{"a":["-"]}`, `{"a":"?"}`, `{"a":"-"}`, `{"a":""}`, `{}`), out: lines(other, other, other, `{}`, `{}`)},
		{name: "own rules", filter: `useragent { source => "a" regexes => "r.yaml" ecs_compatibility => v8 }`, in: `{"a":"till 4"}`,
			files: map[string]string{"r.yaml": "user_agent_parsers:\n- regex: '(TILL) (\\d)'\n  regex_flag: i\n  family_replacement: Shop $1\n"},
			out:   `{"user_agent":{"name":"Shop till","version":"4","device":{"name":"Other"},"os":{"name":"Other","full":"Other"}}}`},
		{name: "bad rules", filter: `useragent { source => "a" regexes => "r.yaml" }`, files: map[string]string{"r.yaml": "os_parsers:\n- regex: '('\n"},
			refusal: "entry 1 of os_parsers"},
	})
}

func TestGeoIP(t *testing.T) {
	const unknown, invalid = `{"geoip":{},"tags":["_geoip_lookup_failure"]}`, `{"tags":["_geoip_lookup_failure"]}`
	check(t, []filterCase{
		{name: "legacy", filter: `geoip { source => "ip" database => "city.mmdb" }`, in: `{"ip":"192.0.2.9"}`,
			out: `{"geoip":{"ip":"192.0.2.9","city_name":"Exampleton","continent_code":"OC","country_name":"New Zealand","country_code2":"NZ","country_code3":"NZ",
				"postal_code":"0110","region_name":"Northland","region_code":"NTL","timezone":"Pacific/Auckland",
				"location":{"lat":-35.5,"lon":174.25},"latitude":-35.5,"longitude":174.25}}`},
		{name: "ECS", filter: `geoip { source => "[c][ip]" database => "city.mmdb" ecs_compatibility => v8 } geoip { source => "[c][ip]" database => "asn.mmdb" ecs_compatibility => v8 }`,
			in: `{"c":{"ip":"192.0.2.9"}}`,
			out: `{"c":{"ip":"192.0.2.9","as":{"number":64500,"organization":{"name":"Example Net"}},"geo":{"city_name":"Exampleton","continent_code":"OC",
				"country_name":"New Zealand","country_iso_code":"NZ","postal_code":"0110","region_name":"Northland","region_iso_code":"NZ-NTL",
				"timezone":"Pacific/Auckland","location":{"lat":-35.5,"lon":174.25}}}}`},
		{name: "chosen fields", filter: `geoip { source => "ip" database => "city.mmdb" target => "g" fields => ["CITY_NAME", "latitude"] cache_size => 1 }`,
			in:  lines(`{"ip":["2001:db8::1"]}`, `{"ip":"::ffff:192.0.2.1"}`, `{"ip":"2001:db8::2"}`),
			out: `{"g":{"latitude":0.0}} {"g":{"city_name":"Exampleton","latitude":-35.5}} {"g":{"latitude":0.0}}`},
		{name: "failures", filter: `geoip { source => "ip" database => "city.mmdb" }`,
			in: lines(`{"ip":"10.0.0.1"}`, `{"ip":"198.51.100.1"}`, `{"ip":"-"}`, `{}`), out: lines(unknown, unknown, invalid, invalid)},
		{name: "no ASN database", filter: `geoip { source => "ip" default_database_type => "ASN" }`, refusal: "GeoLite2-ASN.mmdb"},
		{name: "no database", filter: `geoip { source => "ip" }`, refusal: "datastash/GeoLite2-City.mmdb or name it"},
		{name: "missing database", filter: `geoip { source => "ip" database => "gone" }`, refusal: "cannot read the database"},
		{name: "wrong format", filter: `geoip { source => "ip" database => "old.dat" }`, files: map[string]string{"old.dat": "old"}, refusal: "not a database in the .mmdb format"},
		{name: "misspelt field", filter: `geoip { source => "ip" database => "city.mmdb" fields => ["cityname"] }`, refusal: `did you mean "city_name"?`},
		{name: "ECS without a target", filter: `geoip { source => "ip" database => "city.mmdb" ecs_compatibility => v8 }`, refusal: "needs a target"},
	})
}

func TestSyslogPri(t *testing.T) {
	check(t, []filterCase{
		{name: "legacy", filter: `syslog_pri {}`, in: lines(`{"syslog_pri":"165"}`, `{}`, `{"syslog_pri":"x"}`, `{"syslog_pri":[192]}`),
			out: `{"syslog_facility_code":20,"syslog_facility":"local4","syslog_severity_code":5,"syslog_severity":"notice"}
				{"syslog_facility_code":1,"syslog_facility":"user-level","syslog_severity_code":5,"syslog_severity":"notice"}
				{"tags":["_syslogpriparsefailure"]}
				{"syslog_facility_code":24,"syslog_severity_code":0,"syslog_severity":"emergency","tags":["_syslogpriparsefailure"]}`},
		{name: "ECS", filter: `syslog_pri { ecs_compatibility => v8 severity_labels => ["a", "b"] }`, in: `{"log":{"syslog":{"priority":17}}}`,
			out: `{"log":{"syslog":{"priority":17,"facility":{"code":2,"name":"mail"},"severity":{"code":1,"name":"b"}}}}`},
		{name: "codes only", filter: `syslog_pri { syslog_pri_field_name => "p" use_labels => false }`, in: `{"p":0}`,
			out: `{"syslog_facility_code":0,"syslog_severity_code":0}`},
	})
}

func TestCIDR(t *testing.T) {
	const in, out = `{"tags":["in"]}`, `{}`
	check(t, []filterCase{
		{name: "networks", filter: `cidr { address => ["%{a}", "%{b}"] network => ["10.1.0.0/16", "10.9.9.9/255.0.0.0", "192.0.2.1", "fe80::/64"] add_tag => "in" }`,
			in:  lines(`{"a":"10.200.0.1"}`, `{"a":"x","b":"::ffff:192.0.2.1"}`, `{"a":"fe80::1%eth0"}`, `{"a":"11.0.0.0"}`, `{"a":"192.0.2.2"}`, `{"a":"::1"}`, `{}`),
			out: lines(in, in, in, out, out, out, out)},
		{name: "from the event", filter: `cidr { address_field => "a" network => "%{net}/24" add_tag => "in" }`,
			in: lines(`{"a":["::1","10.0.0.7"],"net":"10.0.0.0"}`, `{"a":"10.0.1.7","net":"10.0.0.0"}`, `{"a":"10.0.0.7"}`), out: lines(in, out, out)},
		{name: "from a file", filter: `cidr { address => "%{a}" network_path => "nets" separator => "," add_tag => "in" }`,
			files: map[string]string{"nets": "\uFEFF# office, lab\r\n10.0.0.0/8, 192.0.2.0/24\r\n\r\n"},
			in:    lines(`{"a":"192.0.2.5"}`, `{"a":"192.0.3.5"}`), out: lines(in, out)},
		{name: "bad network", filter: `cidr { address => "%{a}" network => "10.0.0.0/33" }`, refusal: `"10.0.0.0/33" is not a network`},
	})
}

func TestGeoIPReadsTheStateFolder(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(geodb.Write(dir), os.Rename(dir+"/city.mmdb", dir+"/GeoLite2-City.mmdb")); err != nil {
		t.Fatal(err)
	}
	if r := clitest.Run(t, dir, "192.0.2.9\n", "--path.data", ".", "-e", `filter { geoip { source => "message" } }`); !strings.Contains(r.Stdout, "city_name") {
		t.Errorf("got %s", r.Stdout)
	}
}

func TestGeoIPReadsTheDirectoryOfGeoipupdate(t *testing.T) {
	directory := t.TempDir()
	if err := errors.Join(geodb.Write(directory), os.Rename(directory+"/city.mmdb", directory+"/GeoLite2-City.mmdb")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GEOIPUPDATE_DB_DIR", directory)
	if result := clitest.Run(t, t.TempDir(), "192.0.2.9\n", "-e", `filter { geoip { source => "message" } }`); !strings.Contains(result.Stdout, "city_name") {
		t.Errorf("result = %+v, expected city_name", result)
	}
}
