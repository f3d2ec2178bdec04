package pipeline_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

// A row gives the same event whatever came before it, though rows that are like
// the last take a faster way.
func TestRowsDoNotDependOnTheirNeighbours(t *testing.T) {
	t.Parallel()
	const header = "id,secret,text,n\n"
	rows := [][2]string{
		{"1,s,plain,5\n", `{"id":"1","text":"plain","n":5}`},
		{"2,s,,\n", `{"id":"2","text":null,"n":null}`},
		{`"3","s","",""` + "\n", `{"id":"3","text":"","n":null}`},
		{`4,"s""","a ""b"", c","6"` + "\r\n", `{"id":"4","text":"a \"b\", c","n":6}`},
		{"5,s,\"two\nlines\",7\n", `{"id":"5","text":"two\nlines","n":7}`},
		{`6,s,5" nail,8` + "\n", `{"id":"6","text":"5\" nail","n":8}`},
		{"7,s,t,many\n", `{"id":"7","text":"t","n":"many","tags":["_csvconversionfailure"]}`},
		{"id,s,t,9\n", `{"id":"id","text":"t","n":9}`},
		{header, ""},
		{`"id",secret,text,"n"` + "\n", ""},
		{"8,shifted,s,t,9\n", ""},
	}
	random := rand.New(rand.NewPCG(7, 8))
	text, want := header+strings.Repeat(rows[0][0], 200), strings.Repeat(rows[0][1]+"\n", 200)
	for range 2000 {
		row := rows[random.IntN(len(rows))]
		if text += row[0]; row[1] != "" {
			want += row[1] + "\n"
		}
	}
	dir := t.TempDir()
	clitest.Write(t, dir, "in.csv", text)
	r := clitest.Run(t, dir, "", "--once", "-e", `input { file { path => "in.csv" } }
		filter { csv { autodetect_column_names => true skip_header => true convert => { "n" => integer }
			remove_field => [secret, message, host, path, "@timestamp", "@version"] } }
		output { stdout { codec => json_lines } }`)
	if r.Status != 3 || r.Stdout != want {
		t.Fatalf("status %d, %s\ngot:\n%.500s", r.Status, r.Stderr, strings.TrimPrefix(r.Stdout, strings.Repeat(rows[0][1]+"\n", 200)))
	}
}
