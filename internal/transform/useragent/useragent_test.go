package useragent

import (
	"testing"

	"github.com/ua-parser/uap-go/uaparser"
)

var headers = []string{
	"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36 Edg/126.0.2592.87",
	"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1",
	"Mozilla/5.0 (Linux; Android 14; SM-S918B) AppleWebKit/537.36 (KHTML, like Gecko) SamsungBrowser/25.0 Chrome/121.0.0.0 Mobile Safari/537.36",
	"Mozilla/5.0 (Linux; U; Android 4.4.2; en-us; HUAWEI G750-T00 Build/HuaweiG750) AppleWebKit/534.30 Version/4.0 Mobile Safari/534.30",
	`"Mozilla/5.0 (X11; Ubuntu; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"`,
	"Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.example.com/bot.html)",
	"Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; Trident/4.0)",
	"Shop/3.1 CFNetwork/1410.0.3 Darwin/22.6.0",
	"curl/8.5.0",
	"-",
}

// The rules are written for other engines, so ours must read them as the rules' own library does.
func TestAgreesWithLibrary(t *testing.T) {
	ours, err := Default()
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := uaparser.New()
	if err != nil {
		t.Fatal(err)
	}
	for _, whole := range headers {
		for cut := 0; cut < len(whole); cut += 13 {
			for _, header := range []string{whole[cut:], whole[:cut]} {
				got, c := ours.Parse(header), theirs.Parse(header)
				want := Agent{
					Product{c.UserAgent.Family, c.UserAgent.Major, c.UserAgent.Minor, c.UserAgent.Patch, got.Browser.Build},
					Product{c.Os.Family, c.Os.Major, c.Os.Minor, c.Os.Patch, c.Os.PatchMinor},
					c.Device.Family,
				}
				if got != want {
					t.Errorf("%s:\n got %q\nwant %q", header, got, want)
				}
			}
		}
	}
}

func BenchmarkParse(b *testing.B) {
	p, _ := Default()
	for i := 0; b.Loop(); i++ {
		p.Parse(headers[i%len(headers)])
	}
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		New(uaparser.DefinitionYaml)
	}
}
