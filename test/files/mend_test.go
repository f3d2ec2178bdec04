package files_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"datastash/internal/testutil/clitest"
)

func TestMendedFileGoesOnWhereTheRunFailed(t *testing.T) {
	for name, charset := range map[string]encoding.Encoding{
		"plain": encoding.Nop, "marked": unicode.UTF8BOM, "wide": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	} {
		for _, bad := range []int{3, 15000} {
			t.Run(fmt.Sprint(name, bad), func(t *testing.T) {
				f := newFolder(t, "")
				f.config = `input { file { path => "in/a.csv" } } filter { csv { autodetect_column_names => true } }
					output { file { path => "out.txt" codec => line { format => "%{name}" } } }`
				save := func(row string) {
					text, err := charset.NewEncoder().String("name,é\r\n" + strings.ReplaceAll(lines(0, bad)+row+lines(bad+1, 20000), "\n", ",é\r\n"))
					f.must(err)
					f.write("in/a.csv", text)
				}
				save("one,too many\n")
				for range 2 {
					if r := clitest.Run(f, f.dir, "", "--once", "--on-error", "fail", "-e", f.config); r.Status != 1 {
						t.Fatalf("%+v", r)
					}
				}
				f.expect(lines(0, bad))
				save(lines(bad, bad+1))
				f.once()
				f.expect(lines(0, 20000))
			})
		}
	}
}
