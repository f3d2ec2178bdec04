package storage_test

import (
	"crypto/md5"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"datastash/internal/testutil/clitest"
)

// writeInputConfig makes in.conf copy the objects below in/ to out.txt, as lines of format.
func (b *bucket) writeInputConfig(options, format string) {
	clitest.Write(b.t, b.directory, "in.conf", fmt.Sprintf(`input { s3 { bucket => "test" prefix => "%sin/" %s } }
output { file { path => "out.txt" codec => line { format => "%s" } } }`, b.prefix, options, format))
}

// runInput runs in.conf, and checks the sorted lines that it adds to out.txt.
func (b *bucket) runInput(expectedStatus int, expectedLines string, expectedMessages ...string) {
	b.t.Helper()
	before := clitest.Read(b.t, b.directory, "out.txt")
	runCommand(b.t, b.directory, "-f in.conf --once", expectedStatus, expectedMessages...)
	added := strings.Fields(strings.TrimPrefix(clitest.Read(b.t, b.directory, "out.txt"), before))
	checkEqual(b.t, strings.Join(slices.Sorted(slices.Values(added)), " "), expectedLines)
}

func testS3Input(t *testing.T, b *bucket) {
	b.putObject("in/a.log", "a1\na2\n")
	b.putObject("in/b.gz", clitest.Gzip("#Version: 1.0\n#Fields: date\nb1"))
	b.putObject("in/c.tmp", "c1\n")
	b.writeInputConfig(`exclude_pattern => "\.tmp$" additional_settings => { "force_path_style" => true "follow_redirects" => false }`, "%{message}")
	b.runInput(0, "a1 a2 b1")
	b.runInput(0, "")
	b.putObject("in/a.log", "a1\na2\na3\n")
	b.putObject("in/b.gz", clitest.Gzip("b2\n"))
	b.putObject("in/0.gz", clitest.Gzip("d1\n")[:15])
	b.runInput(1, "a3 b2", "in/0.gz: the gzip data")
	b.putObject("in/0.gz", clitest.Gzip("#Fields: day\nd1\n"))
	b.writeInputConfig(`exclude_pattern => "tmp" include_object_properties => true ecs_compatibility => disabled`,
		"%{[@metadata][s3][key]},%{cloudfront_fields},%{[@metadata][s3][etag]}")
	b.runInput(0, fmt.Sprintf(`input/in/0.gz,day,"%x"`, md5.Sum([]byte(clitest.Gzip("#Fields: day\nd1\n")))))

	clitest.Write(t, b.directory, "sincedb", "2100-01-01 00:00:00 UTC\n")
	b.writeInputConfig(`sincedb_path => "sincedb"`, "%{message}")
	b.runInput(0, "")
	b.runInput(0, "")
}

func testS3InputBackup(t *testing.T, b *bucket) {
	b.putObject("in/a.csv", "Report\n\nid;name\n1;Ann\n2;Bob\n")
	b.writeInputConfig(`codec => table delete => true backup_to_bucket => "test" backup_add_prefix => "backup/done/" backup_to_dir => "copies"`, "%{name}")
	// An output that fails leaves the object in place.
	if err := os.Mkdir(b.directory+"/out.txt", 0o755); err != nil {
		t.Fatal(err)
	}
	runCommand(t, b.directory, "-f in.conf --once", 1, "out.txt")
	keys, _ := b.readObjects("")
	checkEqual(t, strings.Join(keys, " "), "in/a.csv")
	os.Remove(b.directory + "/out.txt")
	b.runInput(0, "Ann Bob")
	keys, contents := b.readObjects("")
	checkEqual(t, strings.Join(keys, " "), "done/backup/in/a.csv")
	checkEqual(t, clitest.Read(t, b.directory, "copies/backup/in/a.csv"), contents[0])
}

func testS3InputWatch(t *testing.T, b *bucket) {
	b.writeInputConfig(`interval => 0.05 sincedb_path => "/dev/null"`, "%{message}")
	process := clitest.Start(t, b.directory, "-f", "in.conf")
	for _, name := range []string{"c", "b", "a"} {
		b.putObject("in/"+name, name+"\n")
		clitest.Await(t, "the object "+name, func() bool { return strings.Contains(clitest.Read(t, b.directory, "out.txt"), name) })
	}
	checkEqual(t, process.Stop(os.Interrupt).Status, 0)
	checkEqual(t, clitest.Read(t, b.directory, "out.txt"), "c\nb\na\n")
}

func testS3InputResume(t *testing.T, b *bucket) {
	lines := strings.ReplaceAll(buildLargeTable(2000), "\r", "")
	b.putObject("in/a.log", lines)
	b.writeInputConfig("", "%{message}")
	var isResumed atomic.Bool
	b.startProxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if !isResumed.Load() {
			w = &truncatingWriter{w, 1 << 20, func() { <-r.Context().Done() }}
		}
		forward.ServeHTTP(w, r)
	})
	process := clitest.Start(t, b.directory, "-f", "in.conf")
	clitest.Await(t, "rows", func() bool { return clitest.Read(t, b.directory, "out.txt") != "" })
	process.Stop(os.Kill)
	isResumed.Store(true)
	runCommand(t, b.directory, "-f in.conf --once", 0)
	checkEqual(t, clitest.Read(t, b.directory, "out.txt") == lines, true)
}

func (b *bucket) writeOutputConfig(options string) {
	clitest.Write(b.t, b.directory, "out.conf", `input { file { path => "in.jsonl" codec => json start_position => beginning } }
output { s3 { bucket => "test" `+options+` } }`)
}

func testS3Output(t *testing.T, b *bucket) {
	clitest.Write(t, b.directory, "in.jsonl", `{"id":1,"day":"a"}`+"\n"+`{"id":2,"day":"../b"}`+"\n"+`{"id":3,"day":"a"}`+"\n"+`{"id":4,"day":"a"}`+"\n")
	b.writeOutputConfig(`prefix => "output/%{day}" encoding => gzip tags => ["x", "y"] size_file => 7 codec => csv { columns => ["id"] include_headers => true }`)
	for range 2 {
		runCommand(t, b.directory, "-f out.conf --once", 0)
		keys, contents := b.readObjects("")
		for i, key := range keys {
			keys[i] = regexp.MustCompile(`ls\.s3\.[0-9a-f-]{36}\.[0-9-]{10}T\d\d\.\d\d\.tag_x\.y\.part\d\.txt\.gz$`).ReplaceAllString(key, " ") +
				strings.Join(strings.Fields(contents[i]), ",")
		}
		slices.Sort(keys)
		checkEqual(t, strings.Join(keys, "; "), "__/b/ id,2; a/ id,1,3; a/ id,4")
	}
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	runCommand(t, b.directory, "-f out.conf --once", 1, "cannot write s3://test/", "403")
}

func testS3OutputOutage(t *testing.T, b *bucket) {
	clitest.Write(t, b.directory, "in.jsonl", `{"id":1}`+"\n")
	b.writeOutputConfig(`prefix => "outage" retry_count => 0 validate_credentials_on_root_bucket => false codec => json_lines
		canned_acl => "bucket-owner-full-control" storage_class => "STANDARD_IA" server_side_encryption => true`)
	b.startProxy(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		headers := r.Header.Get("X-Amz-Acl") + " " + r.Header.Get("X-Amz-Storage-Class") + " " + r.Header.Get("X-Amz-Server-Side-Encryption")
		checkEqual(t, headers, "bucket-owner-full-control STANDARD_IA AES256")
		w.WriteHeader(http.StatusForbidden)
	})
	runCommand(t, b.directory, "-f out.conf --once", 1, "for the next run")
	t.Setenv("AWS_ENDPOINT_URL", b.URL)
	runCommand(t, b.directory, "-f out.conf --once", 0)
	_, contents := b.readObjects("")
	checkEqual(t, extractIDs(strings.Join(contents, "")), "1")
}

func testS3OutputRestore(t *testing.T, b *bucket) {
	clitest.Write(t, b.directory, "in.jsonl", `{"id":1}`+"\n")
	b.writeOutputConfig(`prefix => "restore" time_file => 0.001 validate_credentials_on_root_bucket => false codec => line { format => "%{id}" }`)
	// The run is killed after its upload has arrived, but before it has the response.
	var isResumed atomic.Bool
	b.startProxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if isResumed.Load() {
			forward.ServeHTTP(w, r)
			return
		}
		forward.ServeHTTP(httptest.NewRecorder(), r)
		<-r.Context().Done()
	})
	process := clitest.Start(t, b.directory, "-f", "out.conf")
	clitest.Await(t, "an object", func() bool {
		keys, _ := b.readObjects("")
		return len(keys) > 0
	})
	process.Stop(os.Kill)
	isResumed.Store(true)
	keys, _ := b.readObjects("")
	b.putObject(keys[0], "replaced by the restored upload\n")
	clitest.Write(t, b.directory, "in.jsonl", `{"id":1}`+"\n"+`{"id":2}`+"\n")
	runCommand(t, b.directory, "-f out.conf --once", 0)
	_, contents := b.readObjects("")
	checkEqual(t, strings.Join(slices.Sorted(slices.Values(contents)), ""), "1\n2\n")
}
