package main

import (
	"fmt"
	"slices"
	"strings"
)

// A job is one command of datastash and what it is compared with. In every
// command, INPUT stands for the dataset's path and DATASTASH for the program.
type job struct {
	name   string
	data   dataset
	ours   tool
	rivals []tool // peers, whose output must agree with ours, or one baseline
	query  string // DuckDB reads the output from this; without it, the lines of out.* are compared
	before tool   // prepares the input, untimed
	status int    // what ours exits with, if the input has bad rows
}

type tool struct {
	name     string
	args     []string
	baseline bool
}

const (
	columns   = `"Sku", "Name", "SearchKeywords", "Main", "Price", "ID", "Brands"`
	system    = `remove_field => ["message", "host", "@timestamp", "@version", "path"]`
	bare      = `mutate { ` + system + ` } `
	parse     = `csv { autodetect_column_names => true ` + system + ` } `
	toJSON    = `file { path => "out.json" }`
	toCSV     = `csv { path => "out.csv" fields => [` + columns + `] }`
	asText    = `read_csv('INPUT', all_varchar=true)`
	asLines   = `read_csv('INPUT', columns={line: 'VARCHAR'}, delim='\t', quote='', auto_detect=false)`
	scanText  = `pl.scan_csv('INPUT', infer_schema=False)`
	readCSV   = `read_csv('out.csv', header=false, all_varchar=true)`
	logFields = `['clientip', 'ident', 'auth', 'timestamp', 'verb', 'request', 'httpversion', 'response', 'bytes', 'referrer', 'agent']`
	logLine   = `^(\S+) (\S+) (\S+) \[([^\]]+)\] "(\w+) (\S+) HTTP/([\d.]+)" (\d+) (\d+) ("[^"]*") ("[^"]*")`
	rubyCode  = `price = event.get('Price').to_f
		total = (price * event.get('ID').to_i).round(2)
		event.set('total', total)
		event.set('band', price > 100 ? 'high' : 'low')
		event.set('label', event.get('Main').downcase + '/' + event.get('Sku'))`
	cleaning = parse + `mutate { convert => ["Sku", "string"] } mutate { gsub => ["Sku", "[\\?#=]", ""] }
		mutate { strip => [` + columns + `] } mutate { lowercase => [` + columns + `] }`
)

func datastash(args ...string) tool {
	return tool{name: "datastash", args: append([]string{"DATASTASH"}, args...)}
}

func pipeline(input, filters, output string) tool {
	return datastash("--once", "-e", fmt.Sprintf("input { %s } filter { %s } output { %s }", input, filters, output))
}

func file(options string) string {
	return `file { path => "INPUT" start_position => "beginning" sincedb_path => "/dev/null" ` + options + ` }`
}

func filtered(filters string) tool { return pipeline(file(""), filters, toJSON) }

func duckdb(sql string) tool { return tool{name: "DuckDB", args: []string{"duckdb", "-c", sql}} }

func duckJSON(query string) tool { return duckdb("COPY (" + query + ") TO 'out.json'") }

func polars(code string) tool {
	return tool{name: "Polars", args: []string{"python", "-c", "import polars as pl; " + code}}
}

func polarsJSON(frame string) tool { return polars(frame + ".sink_ndjson('out.json')") }

func shell(line string, t tool) tool {
	return tool{name: t.name, args: append([]string{"sh", "-c", line, "sh"}, t.args...)}
}

func versus(name string, data dataset, ours tool, rivals ...tool) job {
	return job{name: name, data: data, ours: ours, rivals: rivals}
}

func baseline(name string, t tool) tool { return tool{name, t.args, true} }

func (j job) readBy(query string) job { j.query = query; return j }

func (j job) after(t tool) job { j.before = t; return j }

var qsv = tool{name: "qsv", args: strings.Fields("qsv stats --typesonly --force --cache-threshold 0 INPUT")}

func jobs() []job { return slices.Concat(headlines(), conversions(), shapes(), filters(), ends()) }

func headlines() []job {
	cleaners := []tool{
		duckJSON(`SELECT lower(trim(COLUMNS(*))) FROM (SELECT * REPLACE (regexp_replace(Sku, '[\\?#=]', '', 'g') AS Sku) FROM ` + asText + `)`),
		polarsJSON(scanText + `.with_columns(pl.col('Sku').str.replace_all(r'[\\?#=]', '')).select(pl.all().str.strip_chars().str.to_lowercase())`)}
	return []job{
		versus("clean", sales, filtered(cleaning), cleaners...),
		versus("clean/positions", sales, pipeline(`file { path => "INPUT" }`, cleaning, toJSON), cleaners...),
		versus("mask", sales, pipeline(file(""), parse+`fingerprint { method => "SHA256" source => "ID" target => "ID" }`, toCSV),
			duckdb(`COPY (SELECT * REPLACE (sha256(ID) AS ID) FROM `+asText+`) TO 'out.csv' (HEADER false)`)).readBy(readCSV),
		versus("select", sales, filtered(parse+`mutate { convert => { "Price" => "float" "ID" => "integer" } } if [Price] < 100 or [Main] == "Toys" { drop {} }`),
			duckJSON(`FROM 'INPUT' WHERE Price >= 100 AND Main <> 'Toys'`),
			polarsJSON(`pl.scan_csv('INPUT').filter(pl.col('Price') >= 100, pl.col('Main') != 'Toys')`)),
		versus("validate", sales, datastash("validate", "INPUT"), duckdb(`FROM sniff_csv('INPUT', sample_size=-1)`), qsv),
		versus("grok", access, filtered(`grok { match => { "message" => "%{COMBINEDAPACHELOG}" } `+system+` }`),
			duckJSON(`SELECT unnest(regexp_extract(line, '`+logLine+`', `+logFields+`)) FROM `+asLines),
			polarsJSON(`pl.scan_csv('INPUT', has_header=False, separator='\t', quote_char=None).select(pl.first().str.extract_groups(r'''`+
				logLine+`''').struct.rename_fields(`+logFields+`).struct.unnest())`)),
		versus("parquet", sales, datastash("import", "INPUT", "--to", "out.parquet"), duckdb(`COPY (FROM 'INPUT') TO 'out.parquet'`),
			polars(`pl.scan_csv('INPUT').sink_parquet('out.parquet', compression='snappy')`)).readBy(`(SELECT * REPLACE (Price::DOUBLE AS Price) FROM 'out.parquet')`),
		versus("sqlite", sales, datastash("import", "INPUT", "--to", "out.db", "--table", "sales"), sqlite3("out.db")),
		versus("transform", sales, datastash("import", "INPUT", "--to", "out.jsonl", "--trim", "--select", "ID,Name,Price", "--where", "[Price] >= 100"),
			duckdb(`COPY (SELECT ID, trim(Name) AS Name, Price FROM 'INPUT' WHERE Price >= 100) TO 'out.jsonl'`),
			polars(`pl.scan_csv('INPUT').filter(pl.col('Price') >= 100).select('ID', pl.col('Name').str.strip_chars(), 'Price').sink_ndjson('out.jsonl')`),
		).readBy(`'out.jsonl'`),
		versus("contract", sales, datastash("validate", "INPUT", "--schema", "made.yaml"),
			duckdb(`SELECT count(DISTINCT ID), count(*) FILTER (ID IS NULL OR Price < 0 OR NOT regexp_full_match(Sku, 'SK.[0-9]+') OR Main NOT IN ('`+
				strings.Join(sections, "', '")+`')) FROM 'INPUT'`),
		).after(tool{args: []string{"sh", "-c", `echo "$0" >made.yaml`, salesContract}}),
		versus("xlsx", sales.as("sheet.csv", 8), datastash("import", "made.xlsx", "--to", "out.parquet"),
			polars(`pl.read_excel('made.xlsx').write_parquet('out.parquet', compression='snappy')`),
		).readBy(`(SELECT Sku, trim(Name), Price::DOUBLE, ID::BIGINT FROM 'out.parquet')`).after(datastash("import", "INPUT", "--to", "made.xlsx")),
		versus("jsonl", sales.as("half.csv", 2), datastash("import", "made.jsonl", "--to", "out.parquet"), duckdb(`COPY (FROM 'made.jsonl') TO 'out.parquet'`),
			polars(`pl.scan_ndjson('made.jsonl').sink_parquet('out.parquet', compression='snappy')`),
		).readBy(`(SELECT * REPLACE (Price::DOUBLE AS Price) FROM 'out.parquet')`).after(datastash("import", "INPUT", "--to", "made.jsonl")),
	}
}

var salesContract = `fields: [{name: Sku, type: string, constraints: {pattern: "SK.[0-9]+"}}, {name: Name}, {name: SearchKeywords},
  {name: Main, type: string, constraints: {enum: [` + strings.Join(sections, ", ") + `]}}, {name: Price, type: number, constraints: {minimum: 0}},
  {name: ID, type: integer}, {name: Brands}]
primaryKey: ID`

// conversions holds the imports from and to other formats that are no headline.
func conversions() []job {
	return []job{
		versus("import/upsert", sales, datastash("import", "INPUT", "--to", "out.db", "--table", "sales", "--key", "ID"),
			sqlite3("out.db", "PRIMARY KEY ON CONFLICT REPLACE")),
		versus("import/from-parquet", sales, datastash("import", "made.parquet", "--to", "out.jsonl"), duckdb(`COPY (FROM 'made.parquet') TO 'out.jsonl'`),
			polars(`pl.scan_parquet('made.parquet').sink_ndjson('out.jsonl')`)).readBy(`'out.jsonl'`).after(duckdb(`COPY (FROM 'INPUT') TO 'made.parquet'`)),
		versus("import/dedupe", sales, datastash("import", "INPUT", "--to", "out.jsonl", "--dedupe", "Sku"),
			polars(`pl.scan_csv('INPUT').unique('Sku', keep='first', maintain_order=True).sink_ndjson('out.jsonl')`)).readBy(`'out.jsonl'`),
	}
}

// sqlite3 loads the input with its command-line shell. idConstraint follows the type of the column ID.
func sqlite3(path string, idConstraint ...string) tool {
	return tool{name: "sqlite3", args: []string{"sqlite3", path, "CREATE TABLE sales (Sku TEXT, Name TEXT, SearchKeywords TEXT, Main TEXT, Price REAL, ID INTEGER " +
		strings.Join(idConstraint, " ") + ", Brands TEXT)", ".import --csv --skip 1 INPUT sales"}}
}

// shapes takes each kind of file to JSON Lines, to Parquet, and through validate.
func shapes() (all []job) {
	for _, s := range []struct {
		name, duckOptions string
		data              dataset
		plain             bool // Polars reads it as it is
	}{
		{"500-columns", "", wide, true}, {"2-columns", "", narrow, true}, {"all-quoted", "", quoted, true},
		{"multi-line", "", long, true}, {"non-latin", "", unlatin, true}, {"gzip", "", gzipped, true}, {"small-files", "", small, true},
		{"utf-16", ", encoding='utf-16'", utf16, false}, {"bad-rows", ", ignore_errors=true", damaged, false},
	} {
		three := []job{
			versus("pipeline/"+s.name, s.data, filtered(parse), duckJSON(`FROM read_csv('INPUT', all_varchar=true`+s.duckOptions+`)`), polarsJSON(scanText)),
			versus("import/"+s.name, s.data, datastash("import", "INPUT", "--to", "out.parquet"),
				duckdb(`COPY (FROM read_csv('INPUT'`+s.duckOptions+`)) TO 'out.parquet'`),
				polars(`pl.scan_csv('INPUT').sink_parquet('out.parquet', compression='snappy')`),
			).readBy(`(SELECT coalesce(try_cast(COLUMNS(*) AS DOUBLE)::VARCHAR, COLUMNS(*)::VARCHAR) FROM 'out.parquet')`),
			versus("validate/"+s.name, s.data, datastash("validate", "INPUT"), duckdb(`FROM sniff_csv('INPUT', sample_size=-1`+s.duckOptions+`)`), qsv),
		}
		for i := range three {
			if !s.plain || i == 2 && s.name == "gzip" {
				three[i].rivals = three[i].rivals[:1]
			}
			if s.name == "bad-rows" {
				three[i].status = []int{3, 3, 1}[i]
			}
		}
		if s.name == "small-files" { // neither peer checks many files in one run
			three[2] = versus(three[2].name, small, shell(`"$@" INPUT`, datastash("validate")), baseline("the files to the null output", pipeline(file(""), parse, "null {}")))
		}
		all = append(all, three...)
	}
	branches := func(format string) string {
		return each(200, " ", func(i int) string { return fmt.Sprintf(format, words[i/24]+words[i%24]+" Ltd", i) })
	}
	return append(all,
		versus("pipeline/nested-json", nested, pipeline(file("codec => json"), bare, toJSON), duckJSON(`FROM 'INPUT'`), polarsJSON(`pl.scan_ndjson('INPUT')`)),
		versus("import/nested-json", nested, datastash("import", "INPUT", "--to", "out.jsonl"), duckJSON(`FROM 'INPUT'`), polarsJSON(`pl.scan_ndjson('INPUT')`)),
		versus("pipeline/200-conditionals", sample,
			filtered(parse+branches(`if [Brands] == "%s" { mutate { replace => { "Main" => "group %d" } } }`)),
			duckJSON(`SELECT * REPLACE (CASE `+branches(`WHEN Brands = '%s' THEN 'group %d'`)+` ELSE Main END AS Main) FROM `+asText)))
}

// filters leaves out csv, drop, fingerprint, grok and mutate, which the headlines time.
func filters() []job {
	// on compares a filter with the same pipeline without it.
	on := func(data dataset, filter string) job {
		before, after := parse, ""
		if data.header == "" {
			before, after = "", bare
		}
		name, _, _ := strings.Cut(filter, " ")
		return versus("filter/"+name, data, filtered(before+filter+after), baseline("no filter", filtered(before+after)))
	}
	replacing := func(data dataset, filter, column string) job {
		j := on(data, filter)
		j.rivals = []tool{duckJSON(`SELECT * REPLACE (` + column + `) FROM ` + asText)}
		return j
	}
	xpath := on(orders, `xml { source => "message" store_xml => false xpath => { "/order/@id" => "id" "/order/item/price/text()" => "price" } }`)
	xpath.name += "-xpath"
	return []job{
		on(sample, `anonymize { fields => ["Name"] algorithm => "SHA256" key => "a long secret" }`),
		on(sample, `aggregate { task_id => "%{Main}" code => "event.set('rank', map['count'] = map.fetch('count', 0) + 1)" }`),
		on(visits, `cidr { address => ["%{ip}"] network => ["10.0.0.0/8", "192.0.2.0/25"] add_tag => ["internal"] }`),
		on(sample, `clone { clones => ["audit"] }`),
		replacing(visits, `date { match => ["at", "dd/MM/yyyy HH:mm:ss"] timezone => "UTC" target => "at" }`,
			`strftime(strptime("at", '%d/%m/%Y %H:%M:%S'), '%Y-%m-%dT%H:%M:%S.000Z') AS "at"`),
		on(access, `dissect { mapping => { "message" => '%{ip} %{} %{} [%{at}] "%{verb} %{request} %{}" %{status} %{bytes} "%{referrer}" "%{agent}"' } }`),
		on(visits, `geoip { source => "ip" database => "../city.mmdb" }`),
		replacing(sample, `i18n { transliterate => ["Name"] }`, `strip_accents(Name) AS Name`),
		versus("filter/json", nested, filtered(`json { source => "message" `+system+` }`), duckJSON(`FROM 'INPUT'`), polarsJSON(`pl.scan_ndjson('INPUT')`)),
		on(visits, `kv { source => "query" field_split => "&" }`),
		on(sample, `pipe { command => ["cat"] format => "line" source => "Name" }`),
		versus("filter/prune", sample, filtered(parse+`prune { whitelist_names => ["^Sku$", "^Price$"] }`),
			duckJSON(`SELECT Sku, Price FROM `+asText), polarsJSON(scanText+`.select('Sku', 'Price')`)),
		on(sample, `ruby { code => "`+rubyCode+`" }`),
		on(sample, `script { code => 'event["total"] = float(event["Price"]) * int(event["ID"])' }`),
		on(sample, `sleep { time => 0.001 every => 100000 }`),
		replacing(sample, `split { field => "Brands" terminator => " " }`, `unnest(string_split(Brands, ' ')) AS Brands`),
		on(visits, `syslog_pri { syslog_pri_field_name => "priority" }`),
		replacing(sample, `translate { source => "Main" target => "Main" override => true dictionary => { "Home" => "Maison" "Toys" => "Jouets" } fallback => "Autre" }`,
			`CASE Main WHEN 'Home' THEN 'Maison' WHEN 'Toys' THEN 'Jouets' ELSE 'Autre' END AS Main`),
		replacing(sample, `truncate { fields => ["SearchKeywords"] length_bytes => 12 }`, `left(SearchKeywords, 12) AS SearchKeywords`),
		replacing(visits, `urldecode { field => "query" }`, `url_decode(query) AS query`),
		on(visits, `useragent { source => "agent" target => "browser" }`),
		on(sample, `uuid { target => "uuid" }`),
		on(orders, `xml { source => "message" target => "order" }`),
		xpath,
	}
}

// ends holds the inputs, codecs and outputs that need no server.
func ends() []job {
	usual := baseline("CSV file to JSON file", filtered(parse))
	lines := baseline("lines to JSON file", filtered(""))
	from := func(name, input, filters string) job {
		return versus(name, sample, pipeline(input, filters, toJSON), usual)
	}
	to := func(name, output string) job { return versus(name, sample, pipeline(file(""), parse, output), usual) }
	writing := func(codec string) job {
		name, _, _ := strings.Cut(codec, " ")
		return to("codec/"+name+"-out", `file { path => "out.txt" codec => `+codec+` }`)
	}
	return []job{
		versus("input/stdin", sample, shell(`"$@" <INPUT`, pipeline("stdin {}", parse, toJSON)), duckJSON("FROM "+asText), polarsJSON(scanText)),
		from("input/pipe", `pipe { command => ["cat", "INPUT"] }`, parse),
		from("input/generator", `generator { message => "SK-1,Steel Mug,Smart Lamp,Home,1.50,1,Kids Ltd" count => ROWS }`, `csv { columns => [`+columns+`] `+system+` }`),
		from("input/jdbc", `jdbc { jdbc_connection_string => "jdbc:sqlite:made.db" statement => "SELECT * FROM sales" }`, bare).after(sqlite3("made.db")),
		versus("input/dead_letter_queue", sales.as("few.csv", 100), pipeline(`dead_letter_queue { path => "made.jsonl" }`, "", toJSON), lines).after(
			shell(`"$@" --rejects made.jsonl; test $? = 3`, pipeline(file(""), "", `if [missing] > 1 { null {} }`))),
		versus("codec/csv-in", sample, pipeline(file("codec => csv { autodetect_column_names => true }"), bare, toJSON), duckJSON("FROM "+asText), polarsJSON(scanText)),
		versus("codec/json_lines-in", nested, shell(`"$@" <INPUT`, pipeline("stdin { codec => json_lines }", bare, toJSON)), duckJSON(`FROM 'INPUT'`), polarsJSON(`pl.scan_ndjson('INPUT')`)),
		from("codec/event-in", `file { path => "made.txt" codec => event }`, "").after(pipeline(file(""), parse, `file { path => "made.txt" codec => event }`)),
		versus("codec/multiline-in", traces, pipeline(file(`codec => multiline { pattern => "^%{TIMESTAMP_ISO8601} " negate => true what => "previous" }`), "", toJSON), lines),
		versus("codec/plain-in-1252", sample, pipeline(file(`codec => plain { charset => "Windows-1252" }`), parse, toJSON), usual),
		writing("csv"), writing("dots"), writing("event"), writing("json"), writing(`line { format => "%{Sku}: %{Price}" }`), writing("plain"), writing("rubydebug"),
		versus("output/csv", sample, pipeline(file(""), parse, toCSV), duckdb(`COPY (FROM `+asText+`) TO 'out.csv' (HEADER false)`),
			polars(scanText+`.sink_csv('out.csv', include_header=False)`)).readBy(readCSV),
		versus("output/file-gzip", sample, pipeline(file(""), parse, `file { path => "out.json.gz" gzip => true }`),
			duckdb(`COPY (FROM `+asText+`) TO 'out.json.gz'`)).readBy(`'out.json.gz'`),
		to("output/file-by-field", `file { path => "out.%{Main}.json" }`),
		to("output/null", "null {}"),
		to("output/pipe", `pipe { command => ["wc", "-l"] codec => json_lines }`),
		versus("output/sql", sample, pipeline(file(""), parse+`mutate { convert => { "Price" => "float" "ID" => "integer" } }`, `sql { url => "out.db" table => "sales" }`), sqlite3("out.db")),
		versus("output/stdout", sample, shell(`"$@" >out.json`, pipeline(file(""), parse, "stdout { codec => json_lines }")), usual),
	}
}
