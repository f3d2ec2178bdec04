package filters_test

import (
	"io"
	"log/slog"
	"testing"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/internal/config/options"
	"datastash/internal/testutil/clitest"
	"datastash/plugin"
)

const (
	product = `{"Sku":"AB#12?34","Name":" Steel Water Bottle ","SearchKeywords":"Bottle Flask Outdoor","Main":"Sports","Price":"129.95","ID":"4815162","Brands":"Northwind"}`
	browser = `Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36`
	order   = `{"message":"<order id='17'><user>ann</user><item sku='a'>2</item><item sku='b'>1</item><note>order placed</note></order>"}`
	columns = `["Sku","Name","SearchKeywords","Main","Price","ID","Brands"]`
)

// workloads pair each filter with a typical event. none is the cost of making
// the events, which the others include.
var workloads = []struct {
	name, filter, event string
	allocates           bool
}{
	{name: "none", filter: `mutate {}`, event: product},
	{name: "mutate/clean", filter: `mutate { convert => ["Sku","string"] gsub => ["Sku","[\\?#=]",""] strip => ` + columns + ` lowercase => ` + columns + ` }`, event: product},
	{name: "mutate/strip", filter: `mutate { strip => ` + columns + ` }`, event: product},
	{name: "mutate/lowercase", filter: `mutate { lowercase => ` + columns + ` }`, event: product},
	{name: "mutate/convert", filter: `mutate { convert => { "Price" => "float" "ID" => "integer" } }`, event: product},
	{name: "mutate/reshape", filter: `mutate { rename => { "Sku" => "sku" "Main" => "[group][name]" } replace => { "label" => "%{Brands}: %{Name}" } split => { "SearchKeywords" => " " } }`, event: product},
	{name: "fingerprint/sha256", filter: `fingerprint { method => "SHA256" source => "ID" target => "ID" }`, event: product},
	{name: "fingerprint/murmur3", filter: `fingerprint { method => "MURMUR3_128" source => ["ID","Sku"] concatenate_sources => true }`, event: product},
	{name: "anonymize", filter: `anonymize { fields => "Name" key => "pepper" }`, event: product},
	{name: "i18n", filter: `i18n { transliterate => "name" }`, event: `{"name":"Crème brûlée à São Tomé"}`},
	{name: "sleep", filter: `sleep { time => 0 }`, event: product},
	{name: "drop", filter: `drop { percentage => 50 }`, event: product},
	{name: "date/iso", filter: `date { match => ["at","ISO8601"] }`, event: `{"at":"2017-02-23T10:00:00.123+01:00"}`},
	{name: "date/pattern", filter: `date { match => ["at","dd/MMM/yyyy:HH:mm:ss"] timezone => "Europe/Paris" }`, event: `{"at":"23/Feb/2017:10:00:00"}`},
	{name: "json", filter: `json { source => "message" }`, event: `{"message":"{\"level\":\"info\",\"status\":200,\"took\":0.25,\"user\":{\"id\":7,\"name\":\"ann\"},\"text\":\"order placed\"}"}`},
	{name: "kv", filter: `kv {}`, event: `{"message":"level=info status=200 took=0.25 user=ann path=/orders/17 text=\"order placed\""}`},
	{name: "kv/pattern", filter: `kv { field_split_pattern => ", " }`, event: `{"message":"level=info, status=200, took=0.25, user=ann"}`},
	{name: "dissect", filter: `dissect { mapping => { "message" => "%{at} %{+at} %{host} %{program}[%{pid}]: %{text}" } convert_datatype => { "pid" => "int" } }`, event: `{"message":"2017-02-23 10:00:00 web1 sshd[4182]: session opened for user ann"}`},
	{name: "split", filter: `split { field => "items" }`, event: `{"order":17,"items":[{"sku":"a"},{"sku":"b"},{"sku":"c"}]}`},
	{name: "translate/exact", filter: `translate { source => "Main" dictionary => { "Toys" => "T" "Sports" => "S" } }`, event: product},
	{name: "translate/regex", filter: `translate { source => "Main" regex => true dictionary => { "^T" => "T" "^S\w+s$" => "S" } }`, event: product},
	{name: "translate/substring", filter: `translate { source => "Name" exact => false dictionary => { "Steel" => "Stahl" "Water" => "Wasser" } }`, event: product, allocates: true},
	{name: "prune", filter: `prune { whitelist_names => ["^S", "ID"] blacklist_values => { "Sku" => "^test" } }`, event: product},
	{name: "clone", filter: `clone { clones => ["audit"] }`, event: product},
	{name: "truncate", filter: `truncate { length_bytes => 10 }`, event: product},
	{name: "urldecode", filter: `urldecode {}`, event: `{"message":"/search?q=caf%C3%A9%20au%20lait&page=2&back=%2Fhome"}`},
	{name: "grok", filter: `grok { match => { "message" => "%{COMBINEDAPACHELOG}" } }`, event: `{"message":"192.0.2.17 - - [23/Feb/2017:10:00:00 +0100] \"GET /orders/17 HTTP/1.1\" 200 731 \"https://shop.example/\" \"` + browser + `\""}`},
	{name: "xml", filter: `xml { source => "message" target => "order" }`, event: order},
	{name: "xml/xpath", filter: `xml { source => "message" store_xml => false xpath => { "/order/@id" => "id" "/order/user/text()" => "user" } }`, event: order, allocates: true},
	{name: "useragent", filter: `useragent { source => "agent" target => "browser" }`, event: `{"agent":"` + browser + `"}`},
	{name: "syslog_pri", filter: `syslog_pri {}`, event: `{"syslog_pri":"165"}`},
	{name: "cidr", filter: `cidr { address => "%{ip}" network => ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"] }`, event: `{"ip":"192.168.7.21"}`},
	{name: "script", filter: `script { code => 'event["total"] = float(event["Price"]) * 2' }`, event: product, allocates: true},
	{name: "uuid", filter: `uuid { target => "id" }`, event: product},
}

const batchSize = 128

// prepare returns a function that takes one batch of copies of an event
// through a filter.
func prepare(t testing.TB, config, eventJSON string) func() {
	tree, problems := logstash.Parse(logstash.Settings{}, &diag.File{Name: "config", Text: "filter { " + config + " }"})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	block := tree.Filters[0].(*logstash.Plugin)
	definition := plugin.Lookup(plugin.KindFilter, block.Name)
	settings := definition.Options()
	if !(options.Decoder{Problems: &problems}).Decode(block, definition.Doc, settings) {
		t.Fatal(problems)
	}
	built, err := definition.New(&plugin.Env{Log: slog.Default(), Decorate: func(*event.Event) {}}, settings)
	if err != nil {
		t.Fatal(err)
	}
	if closer, ok := built.(io.Closer); ok {
		t.Cleanup(func() { closer.Close() })
	}
	model, err := new(event.Batch).ParseJSON(eventJSON)
	if err != nil {
		t.Fatal(err)
	}
	b := new(event.Batch)
	return func() {
		b.Reset()
		for range batchSize {
			e := b.NewEvent()
			e.Fields = append(e.Fields, model.Object().Fields...)
		}
		b.Step()
		built.(plugin.Filter).Filter(b)
		if len(b.Failures) > 0 {
			t.Fatal("the filter failed with", b.Failures[0].Tag)
		}
	}
}

func BenchmarkFilters(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			measure(b, w.filter, w.event)
		})
	}
}

func BenchmarkPipe(b *testing.B) {
	clitest.RequireExecutable(b, "cat")
	measure(b, `pipe { command => "cat" }`, product)
}

func measure(b *testing.B, config, eventJSON string) {
	run := prepare(b, config, eventJSON)
	run() // some load their data on first use
	for b.Loop() {
		run()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*batchSize), "ns/event")
}
