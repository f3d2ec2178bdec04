package http_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"datastash/internal/testutil/clitest"
)

// The config that Data Stash's users have: it follows its file, keeps no
// position, and has credentials in its URL.
const dataStash = `input {
  file { path => "sales.csv" start_position => "beginning" sincedb_path => "/dev/null" }
}
filter {
  csv {
    separator => ","
    remove_field => [ "message", "host", "@timestamp", "@version", "path" ]
    columns => [ "Sku","Name","Price" ]
  }
  mutate { convert => [ "Sku", "string" ] }
  mutate { gsub => [ "Sku", "[\\?#=]", "" ] }
  mutate { strip => [ "Sku","Name","Price" ] }
  mutate { lowercase => [ "Sku","Name","Price" ] }
}
output
{
  http
  {
    url => "%s/dev/events/teststash?token=TOKEN&sign=SIGN"
    http_method => "post"
    format => "json"
    pool_max => "10"
    pool_max_per_route => "5"
  }
}`

func TestDataStashConfig(t *testing.T) {
	t.Parallel()
	a, dir := serve(t, nil), t.TempDir()
	clitest.Write(t, dir, "sales.conf", fmt.Sprintf(dataStash, a.URL))
	clitest.Write(t, dir, "sales.csv", "A#1?,\" Mug, Blue \",1.50\r\n")
	p := clitest.Start(t, dir, "-f", "sales.conf")
	clitest.Await(t, "the first row", func() bool { return a.count() == 1 })

	file, err := os.OpenFile(dir+"/sales.csv", os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	file.WriteString("B\\=2,CAFÉ,\r\n")
	clitest.Await(t, "the appended row", func() bool { return a.count() == 2 })

	r := p.Stop(os.Interrupt)
	if r.Status != 0 {
		t.Errorf("exit status %d", r.Status)
	}
	holds(t, r.Stderr, "2 read, 2 written")
	same(t, a.each(body), `{"Sku":"a1","Name":"mug, blue","Price":"1.50"}`, `{"Sku":"b2","Name":"café","Price":null}`)
	same(t, slices.Compact(a.each(func(r request) string { return r.Method + " " + r.RequestURI })), "POST /dev/events/teststash?token=TOKEN&sign=SIGN")
}
