package cluster_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestKeysAreUniqueAcrossShards(t *testing.T) {
	s := newSite(t)
	var text strings.Builder
	text.WriteString("id,size\n")
	for i := range 6000 {
		fmt.Fprintf(&text, "%d,%s\n", i%5990, strings.Repeat("S", 40))
	}
	s.write("t.csv", text.String()+"9000,M\n")
	s.write("schema.yaml", "fields: [{name: id, type: integer}, {name: size, type: string, constraints: {pattern: S+}}]\nprimaryKey: id\n")
	s.worker()
	expect(t, s.run("t.csv", "--to", "out.db", "--schema", "schema.yaml", "--shard-size", "64KB"), 3, "5990 written", "11 set aside")
	equal(t, query(t, s.path("out.db"), "SELECT count(DISTINCT id) FROM t"), "5990")
}
