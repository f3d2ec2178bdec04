package cluster

import (
	"path/filepath"
	"strings"
	"testing"

	"datastash/internal/command/importer/transform"
	_ "datastash/internal/plugins/filter"
)

func TestFiltersStayUnderRoots(t *testing.T) {
	root, outside := t.TempDir(), filepath.Join(t.TempDir(), "file")
	worker := &Worker{Roots: []string{root}}
	for _, filter := range []string{
		`jdbc_streaming { jdbc_connection_string => "jdbc:sqlite:PATH" }`,
		`jdbc_streaming { jdbc_connection_string => "sqlite:PATH" }`,
		`jdbc_streaming { jdbc_connection_string => "jdbc:postgresql://db/shop?sslRootCert=PATH" }`,
		`dns { hostsfile => ["PATH"] }`,
		`elasticsearch { query_template => "PATH" }`,
		`elasticsearch { ca_file => "PATH" }`,
		`multiline { patterns_dir => ["PATH"] }`,
	} {
		for path, isAllowed := range map[string]bool{filepath.Join(root, "file"): true, outside: false} {
			err := worker.checkFilters(&transform.Options{Filter: "filter { " + strings.Replace(filter, "PATH", path, 1) + " }"})
			if (err == nil) != isAllowed {
				t.Errorf("%s with %s: error = %v", filter, path, err)
			}
		}
	}
	for filter, expected := range map[string]string{
		`environment {}`: "--allow-programs",
		`jdbc_streaming { jdbc_connection_string => "jdbc:mysql://db/shop?sessionVariables=allowAllFiles=true" }`: "allowAllFiles",
	} {
		if err := worker.checkFilters(&transform.Options{Filter: "filter { " + filter + " }"}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error = %v, expected %s", filter, err, expected)
		}
	}
}
