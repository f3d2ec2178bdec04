package xmltree

import (
	"slices"
	"testing"
)

func TestNamespaceScopesEndWithTheirElement(t *testing.T) {
	var tree Tree
	if tree.ParseXML(`<r xmlns="unclosed" xmlns:q="unclosed">`) == nil {
		t.Fatal("an unclosed element was parsed")
	}
	if err := tree.ParseXML(`<r xmlns:p="outer"><p:a xmlns:p="inner" xmlns="default"><b/></p:a><p:a/><b/><q:c/></r>`); err != nil {
		t.Fatal(err)
	}
	var uris []string
	for _, node := range tree.Nodes[1:] {
		uris = append(uris, tree.Spaces[node.Space].URI)
	}
	if !slices.Equal(uris, []string{"", "inner", "default", "outer", "", ""}) {
		t.Errorf("got %q", uris)
	}
}
