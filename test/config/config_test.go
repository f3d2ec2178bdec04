package config_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts(t) }

func TestManual(t *testing.T) { clitest.Manual(t, t.TempDir(), "config.md") }

func TestAConfigRunsHoweverItWasSaved(t *testing.T) {
	const config = "# a note\ninput { generator { message => 'é\nb' count => 1 } }\nfilter { split {} }\n" +
		"output { stdout { codec => line { format => '<%{message}>' } } }\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(config)
	for name, text := range map[string]string{"BOM": "\uFEFF" + config, "CRLF": strings.ReplaceAll(config, "\n", "\r\n"), "CR": strings.ReplaceAll(config, "\n", "\r"), "UTF-16": utf16} {
		dir := t.TempDir()
		clitest.Write(t, dir, "a.conf", text)
		if r := clitest.Run(t, dir, "", "-f", "a.conf"); r.Stdout != "<é>\n<b>\n" {
			t.Errorf("%s: got %q", name, r.Stdout)
		}
	}
}

func TestComingFromLogstash(t *testing.T) { clitest.Manual(t, t.TempDir(), "logstash.md") }
