package sqlpoll

import (
	"strings"
	"testing"

	"datastash/event"
	"datastash/internal/base/datetime"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
)

var known = map[string]event.Value{LastValue: event.Int(1), "n": event.Int(2), "list": event.Array([]event.Value{event.Int(1), event.Int(2)})}

func TestRevisit(t *testing.T) {
	for sql, expected := range map[string]string{
		"select a from t where a>:sql_last_value limit 10;":                 "select a from t where a>=$1 limit 13",
		"select a from t where :sql_last_value < a and b <> :n":             "select a from t where $1 <= a and b <> $2",
		"select a from t where a > to_timestamp(:sql_last_value)":           "select a from t where a >= to_timestamp($1)",
		"select a from t where a > ':sql_last_value'::date":                 "select a from t where a >= $1::date",
		"select a from t where a >= :sql_last_value":                        "select a from t where a >= $1",
		"select a from t where a <> :sql_last_value":                        "select a from t where a <> $1",
		"select count(*) from t where a > :sql_last_value":                  "select count(*) from t where a > $1",
		"delete from t where a > :sql_last_value returning a":               "delete from t where a > $1 returning a",
		`select $x$ :a $x$, E'\' :b', 'c\', ":d", v[1:2], j ? 'k' /*:e*/ f`: `select $x$ :a $x$, E'\' :b', 'c\', ":d", v[1:2], j ? 'k' /*:e*/ f`,
		"select 1 where a in (:list) or b in :list":                         "select 1 where a in ($1, $2) or b in ($3, $4)",
		"select 1; select 2":        "error: there is more than one",
		"select interval ':n days'": "error: :n is inside the text",
	} {
		var got string
		if s, err := ParseStatement(schema.Postgres, sql, known, nil); err != nil {
			got = "error: " + err.Error()
		} else {
			got, _ = s.render(known, s.revisits(), 3)
		}
		if got != expected && !(strings.HasPrefix(expected, "error") && strings.HasPrefix(got, expected)) {
			t.Errorf("%s\nbecame %s", sql, got)
		}
	}
}

func TestSortsBy(t *testing.T) {
	for order, expected := range map[string]bool{
		"order by t.`V` asc, id": true, "order by v limit 5": true, "order by v desc": false, "order by id, v": false,
		"order by v + 1": false, "where x in (select 1 order by v)": false,
	} {
		if s, _ := ParseStatement(schema.MySQL, "select * from t "+order, known, nil); s.sortsBy("v") != expected {
			t.Error(order)
		}
	}
}

func FuzzStatement(f *testing.F) {
	f.Add("select 'a''b', $q$ $q$, `x` -- :n\n from t where (a > f(:sql_last_value)) order by t.a limit 1")
	f.Fuzz(func(t *testing.T, sql string) {
		for _, dialect := range []schema.Dialect{schema.Postgres, schema.MySQL, schema.SQLite} {
			var joined string
			for _, token := range cutTokens(dialect, sql) {
				joined += token.space + token.text
			}
			if !strings.HasPrefix(sql, joined) {
				t.Fatalf("the tokens make %q", joined)
			}
			if s, err := ParseStatement(dialect, sql, known, nil); err == nil {
				s.sortsBy("a")
				s.render(known, true, 1)
			}
		}
	})
}

func TestURLs(t *testing.T) {
	d, err := ParseURL("jdbc:postgresql://h:1/db?user=u&password=p%26/w&ssl=true&currentSchema=s&prepareThreshold=0")
	if got := d.PostgresURL(); err != nil || got != "postgres://u:p&%2Fw@h:1/db?search_path=s&sslmode=verify-full" {
		t.Error(got, err)
	}
	d, _ = ParseURL("jdbc:mysql://h:1?useSSL=false&serverTimezone=GMT%2B8&zeroDateTimeBehavior=CONVERT_TO_NULL&characterEncoding=utf8")
	if c, err := d.MySQLConfig(); err != nil || c.TLS != nil || len(c.Params) > 0 || d.Zone != "+08" || !d.ZeroIsNull {
		t.Error(d, c, err)
	}
	if _, err := datetime.Zone(d.Zone); err != nil {
		t.Error(err)
	}
	for _, url := range []string{"jdbc:oracle:thin:u/secret@h", "jdbc:mysql://a,b/db?password=secret", "jdbc:mysql://h/db?sslMode=x&password=secret", "jdbc:sqlite:"} {
		if _, err := ParseURL(url); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}

func TestRecords(t *testing.T) {
	if got := string(sqldb.Datum{ValueType: sqldb.TypeTextArray, Text: []byte(`{{a,"b \"c\","},{NULL,"NULL"}}`)}.AppendJSON(nil)); got != `[["a","b \"c\","],[null,"NULL"]]` {
		t.Error(got)
	}
	if got := string(sqldb.Datum{ValueType: sqldb.TypeNumberArray, Text: []byte(`{0007,-1.5e+20,NaN}`)}.AppendJSON(nil)); got != `[7,-1.5e+20,"NaN"]` {
		t.Error(got)
	}
	paris, _ := datetime.Zone("Europe/Paris")
	for text, expected := range map[string]string{"2024-10-27 01:30:00": "23:30", "2024-10-27 02:30:00": "01:30", "2024-10-27 02:30:00+02": "00:30"} {
		if got, _ := (Zone{paris, true}).parse(text); got.Format("15:04") != expected {
			t.Error(text, got)
		}
	}
}

func TestAdopt(t *testing.T) {
	in := &Input{Column: "v"}
	in.Zone.Location, _ = datetime.Zone("UTC")
	for text, expected := range map[string]string{
		"--- 12\n": "12", "--- !ruby/object:BigDecimal '0:0.15e4'\n": "1500", "": "", "\uFEFF7\r\n": "7",
		"--- 2020-01-01 10:00:00.500000000 +01:00\n...\n": "2020-01-01 09:00:00.5",
	} {
		if p, err := in.adopt(text); p.Last != expected || err != nil {
			t.Errorf("%q gave %q, %v", text, p.Last, err)
		}
	}
}
