package nqm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestRequests(t *testing.T) {
	const nested = `scheme: {k: "String", t: {u: {type: "Number"}, "a/b": "Date"}, list: ["Number"]}`
	const positions = `schemaMapping: [{target: "k"}, {}, {target: "t.u"}, {target: "list"}, {target: "t.a/b"}, {target: "list"}],`
	const wide = "header\n a ,x,\"1,200.5\",1,31/01/2024,\nb,x,2\n"
	for name, c := range map[string]struct {
		members, csv string
		flags, want  []string
	}{
		"first by the order of its fields": {members: first, csv: "\ufeffk,v\r\n a ,1.5\n\n\"b\n\"\"c\"\"\",n/a\r\nd\n", want: []string{
			`/command/dataset/data/create {"k":" a ","v":1.5,"datasetId":"ds1"}`,
			`/command/dataset/data/create {"k":"b\n\"c\"","v":null,"datasetId":"ds1"}`,
			`/command/dataset/data/create {"k":"d","datasetId":"ds1"}`,
		}},
		"first with a mapping": {members: first + `startLine: 0, schemaMapping: [{target: "v"}, {}, {target: "x.y"}]`, csv: "1e3,skipped,007,extra\n", want: []string{
			`/command/dataset/data/create {"v":1e3,"x.y":"007","datasetId":"ds1"}`,
		}},
		"first in bulk": {members: first + "bulkCount: 5, upsertMode: true", csv: "k,v\na,1\n", want: []string{
			`/command/dataset/data/upsertMany {"datasetId":"ds1","payload":[{"k":"a","update":[{"method":"replace","pointer":"/v","value":1}]}]}`,
		}},
		"second": {members: `targetDataset: {id: "ds1", ` + nested + "}," + positions, csv: wide, want: []string{
			`/command/dataset/data/createMany {"datasetId":"ds1","payload":[{"k":"a","t":{"u":1200.5,"a/b":"31/01/2024"},"list":[1,null]},{"k":"b","t":{"u":2}}]}`,
		}},
		"second upserts": {members: `credentials: "id:secret", targetDataset: {id: "ds1", uniqueIndex: ["k"], ` + nested + "}," + positions, csv: wide, want: []string{
			signIn,
			`/command/dataset/data/upsertMany Bearer T0KEN-1 {"datasetId":"ds1","payload":[{"k":"a","update":[{"method":"replace","pointer":"/t/u","value":1200.5},` +
				`{"method":"replace","pointer":"/list","value":[1,null]},{"method":"replace","pointer":"/t/a~1b","value":"31/01/2024"}]},` +
				`{"k":"b","update":[{"method":"replace","pointer":"/t/u","value":2}]}]}`,
		}},
		"second upserts single rows": {members: second + "bulkMode: false", flags: []string{"--primaryKey", "k", "--targetDataset", "ds2"}, csv: "k,v\na,1\n", want: []string{
			`/command/dataset/data/upsert {"k":"a","update":[{"method":"replace","pointer":"/v","value":1}],"datasetId":"ds2"}`,
		}},
		"third by header": {members: third + `bulkMode: false, delimiter: "||", encoding: "latin1"`, csv: " V ||other||k\r+.5||x||caf\xe9\r", want: []string{
			signIn,
			`/commandSync/dataset/data/createMany Bearer T0KEN-1 {"datasetId":"ds1","payload":[{"v":0.5,"k":"café"}]}`,
		}},
		"third upserts": {
			members: third + `schema: {k: "String", t: {u: "number"}}, primaryKey: ["k"], schemaMapping: {Amount: "t.u", secret: ""}`,
			csv:     "k,secret,Amount\na,x,12345678901234567890\n", want: []string{
				signIn,
				`/commandSync/dataset/data/upsertMany Bearer T0KEN-1 {"datasetId":"ds1","payload":[{"k":"a","__update":[{"m":"r","p":"t.u","v":12345678901234567890}]}]}`,
			}},
		"third creates its dataset": {
			members: `upsertMode: false, schemaMapping: {N: "t.n"}`, flags: []string{"--credentials", "id:secret", "--datasetName", "Mine", "--primaryKey", "k", "--inferSchema"},
			csv: "k,N,zip,gap,big,\n1,2.5,007,1,\"1,200\",\n2,3,123,,1,\n", want: []string{
				signIn,
				`/commandSync/dataset/create Bearer T0KEN-1 {"name":"Mine","uniqueIndex":[{"asc":"k"}],"schema":{"k":{"type":"Number","index":true,"unique":true},` +
					`"t":{"n":{"type":"Number"}},"zip":{"type":"String"},"gap":{"type":"String"},"big":{"type":"String"}}}`,
				`/commandSync/dataset/data/createMany Bearer T0KEN-1 {"datasetId":"new1","payload":[{"k":1,"t":{"n":2.5},"zip":"007","gap":"1","big":"1,200"},` +
					`{"k":2,"t":{"n":3},"zip":"123","gap":"","big":"1"}]}`,
			}},
		"third creates it from the schema": {members: third + `targetDataset: "", datasetName: "Mine", primaryKey: ["v"]`, csv: "k,v\n", want: []string{
			signIn,
			`/commandSync/dataset/create Bearer T0KEN-1 {"name":"Mine","uniqueIndex":[{"asc":"v"}],"schema":{"k":{"type":"String"},"v":{"type":"Number","index":true,"unique":true}}}`,
		}},
		"third with the second's target": {members: third + second, csv: "x,y\na,1\n", want: []string{
			signIn,
			`/commandSync/dataset/data/createMany Bearer T0KEN-1 {"datasetId":"ds1","payload":[{"k":"a","v":1}]}`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := startHub(t, nil)
			if got := run(t, h.prepare(t, c.members, c.csv), c.flags...); got.Status != 0 || !slices.Equal(h.requests(), c.want) {
				t.Errorf("%+v\n%s", got, strings.Join(h.requests(), "\n"))
			}
		})
	}
}

func TestRanges(t *testing.T) {
	const csv = "k,v\n\"a\n\",1\n\nb,2\n,\nc,3\nd,4"
	for members, want := range map[string]string{
		first + "startLine: 2, endLine: 6":  "b c",
		first + "startLine: 0, endLine: 1":  "k",
		second + "startLine: 0, endLine: 3": `k a\n b`,
		second + "startLine: 3, endLine: 5": "c",
		second + "startLine: 5":             "d",
		second + "startLine: 50":            "",
		third + "startLine: 0, endLine: 0":  `a\n b c d`,
		third + "startLine: 4, endLine: -1": "c d",
	} {
		h := startHub(t, nil)
		if got := run(t, h.prepare(t, members, csv)); got.Status != 0 || h.values() != want {
			t.Errorf("%s: sent %q, want %q; %+v", members, h.values(), want, got)
		}
	}
}

// numbered has the rows 1 to n, and what a hub should get of them.
func numbered(n int) (csv, values string) {
	var rows, keys []string
	for i := 1; i <= n; i++ {
		rows, keys = append(rows, fmt.Sprintf("r%d,%d\n", i, i)), append(keys, fmt.Sprint("r", i))
	}
	return "k,v\n" + strings.Join(rows, ""), strings.Join(keys, " ")
}

func TestBulkCount(t *testing.T) {
	csv, want := numbered(20_050)
	csv = strings.ReplaceAll(csv, "7\n", "7\n\n,\n")
	for members, size := range map[string]int{second: 1000, third: 100, second + "bulkCount: 13": 13} {
		h := startHub(t, nil)
		got := run(t, h.prepare(t, members, csv))
		requests := slices.DeleteFunc(h.requests(), func(r string) bool { return r == signIn })
		if got.Status != 0 || h.values() != want || len(requests) != 20_050/size+1 || strings.Count(requests[len(requests)-1], `"k"`) != 20_050%size {
			t.Errorf("%s: %d requests; %+v", members, len(requests), got)
		}
	}
}

func TestBadRowsAreSetAside(t *testing.T) {
	h := startHub(t, nil)
	bad := []string{"a,12kg", `b,"1,5"`, `c,"0,123"`, "d,$5", `"e"x,1`, `"f,1`, ",3", "g\xff,1", "z,1,204"}
	got := run(t, h.prepare(t, third+`primaryKey: ["k"]`, "k,v\nx,1\n"+strings.Join(bad, "\n")+"\ny,-\nz,1,\n"))
	if got.Status != 3 || h.values() != "x y z" || strings.Count(got.rejects, "\n") != len(bad) || !strings.Contains(got.rejects, `"line":3,`) {
		t.Errorf("sent %q; %+v", h.values(), got)
	}
	for _, want := range []string{"12 read, 3 written, 0 dropped, 9 set aside", `text such as "-"`} {
		if !strings.Contains(got.Stderr, want) {
			t.Errorf("%q is missing from %s", want, got.Stderr)
		}
	}
}

func TestAnInferredNumberLosesNothing(t *testing.T) {
	h := startHub(t, nil)
	got := run(t, h.prepare(t, third+"schema: null, inferSchemaCount: 2", "k,v\na,1\nb,2\nc,007\nd,none\ne,\n"))
	if got.Status != 3 || h.values() != "a b e" || strings.Count(got.rejects, "raise inferSchemaCount") != 2 {
		t.Errorf("sent %q; %+v", h.values(), got)
	}
}

func TestNothingIsSentIfTheSourceDoesNotFit(t *testing.T) {
	for _, c := range [][3]string{
		{second, "k;v\na;1\n", `rows hold ";"`},
		{third + "schema: null", "k;v\na;1\n", `rows hold ";"`},
		{second, "k;v\na;1,5\nb;2,5\n", `rows hold ";"`},
		{second + "startLine: 2", "Report\nk\tv\na\t1\n", `rows hold "\t"`},
		{third + "schema: null", "Report,\nk,v\na,1\n", "remove any title"},
		{third, "x,y\na,1\n", "no column of in.csv goes to a field"},
		{third, "", "it is empty"},
		{third, "k,v,K\n", `columns 1 and 3 both go to the field "k"`},
		{third + "schemaMapping: {}", "k,v,w\n", `"w" of in.csv has no field`},
		{third + `schema: null, schemaMapping: {pasword: ""}`, "k,password\n", `did you mean "password"?`},
		{third + "schema: null", "a,a.b\n", "cannot hold both"},
		{third + `primaryKey: ["id"]`, "k,v\n", `no column goes to the key "id"`},
		{first + `schemaMapping: [{target: "datasetId"}]`, "k\na\n", "would be overwritten"},
	} {
		h := startHub(t, nil)
		if got := run(t, h.prepare(t, c[0], c[1])); got.Status != 1 || len(h.requests()) > 0 || !strings.Contains(got.Stderr, c[2]) {
			t.Errorf("want %q, got %+v", c[2], got)
		}
	}
}
