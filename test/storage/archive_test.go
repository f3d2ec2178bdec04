package storage_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"datastash/internal/testutil/clitest"
)

type archiveMember struct{ name, content string }

func buildZip(members ...archiveMember) string {
	var buffer bytes.Buffer
	writer := zip.NewWriter(&buffer)
	for _, member := range members {
		file, _ := writer.Create(member.name) // a Buffer cannot fail
		io.WriteString(file, member.content)
	}
	writer.Close()
	return buffer.String()
}

func buildTar(members ...archiveMember) string {
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for _, member := range members {
		writer.WriteHeader(&tar.Header{Name: member.name, Size: int64(len(member.content)), Mode: 0o644})
		io.WriteString(writer, member.content)
	}
	writer.Close()
	return buffer.String()
}

func compressBzip2(t *testing.T, text string) string {
	command := exec.Command(clitest.RequireExecutable(t, "bzip2"))
	command.Stdin = strings.NewReader(text)
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

func writeFiles(t *testing.T, directory string, members ...archiveMember) {
	for _, member := range members {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(directory, member.name)), 0o755); err != nil {
			t.Fatal(err)
		}
		clitest.Write(t, directory, member.name, member.content)
	}
}

// writeContainer creates the archive or the directory called name.
func writeContainer(t *testing.T, directory, name string, members ...archiveMember) {
	content := buildTar(members...)
	switch filepath.Ext(name) {
	case "":
		writeFiles(t, filepath.Join(directory, name), members...)
		return
	case ".zip", ".download":
		content = buildZip(members...)
	case ".gz", ".tgz":
		content = clitest.Gzip(content)
	case ".zst":
		encoder, _ := zstd.NewWriter(nil)
		content = string(encoder.EncodeAll([]byte(content), nil))
	case ".bz2":
		content = compressBzip2(t, content)
	}
	clitest.Write(t, directory, name, content)
}

var feedMembers = []archiveMember{
	{"b.csv", formatTable("3")},
	{"2024/feb.CSV.gz", clitest.Gzip(formatTable("1"))},
	{"2024/jan.jsonl", `{"id":2,"name":"Bob"}` + "\n"},
	{"2024/.jan.csv", formatTable("90")},
	{"__MACOSX/b.csv", formatTable("91")},
	{"README.txt", "Our feed\n"},
}

func TestContainersLoadEachTableOnce(t *testing.T) {
	for _, name := range []string{"feed", "feed.zip", "feed.download", "feed.tar", "feed.tar.gz", "feed.tgz", "feed.tar.zst", "feed.tar.bz2"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			directory := t.TempDir()
			writeContainer(t, directory, name, feedMembers...)
			result := checkIDs(t, directory, name, "1 2 3", "README.txt: skipped")
			if strings.Contains(result.Stderr, "MACOSX") || strings.Contains(result.Stderr, ".jan") {
				t.Errorf("hidden files are reported:\n%s", result.Stderr)
			}
			runCommand(t, directory, "import "+name+" --to out.db", 0, "3 written")
			runCommand(t, directory, "import "+name+" --to out.db", 0, "already in the table", "0 written")
			// The new member sorts first, and must not rename the table.
			writeContainer(t, directory, name, append([]archiveMember{{"0.csv", formatTable("4")}}, feedMembers...)...)
			runCommand(t, directory, "import "+name+" --to out.db", 0, "1 written")
		})
	}
}

func TestMemberPatterns(t *testing.T) {
	directory := t.TempDir()
	writeContainer(t, directory, "feed.zip", feedMembers...)
	writeContainer(t, directory, "more.zip", archiveMember{`b.csv`, formatTable("4")}, archiveMember{`x\c[1].log`, formatTable("5")})
	for sources, expectedIDs := range map[string]string{
		"feed.zip!/2024/*": "1 2", "feed.zip!/2024": "1 2", "feed.zip!/**/*.csv": "3", "feed.zip!/2024/.jan.csv": "90",
		"*.zip!/b.csv": "3 4", "more.zip!/x/c[1].log": "5", "feed.zip!/b.csv feed.zip": "3 1 2",
	} {
		checkIDs(t, directory, sources, expectedIDs)
	}
	runCommand(t, directory, "import feed.zip!/c.csv --to -", 1, "feed.zip!/c.csv matches nothing", `"b.csv"`)
	result := runCommand(t, directory, "validate feed.zip!/b.csv more.zip", 0)
	if !strings.Contains(result.Stdout, "feed.zip!/b.csv") || !strings.Contains(result.Stdout, "more.zip!/b.csv") {
		t.Errorf("validate printed:\n%s", result.Stdout)
	}
}

func TestSelectionOfMembers(t *testing.T) {
	directory := t.TempDir()
	writeContainer(t, directory, "text.zip", archiveMember{"stops.txt", formatTable("1")}, archiveMember{"README.txt", "Our feed\n"})
	checkIDs(t, directory, "text.zip", "1", "README.txt: skipped")
	writeContainer(t, directory, "names.tar", archiveMember{"../a.csv", formatTable("9")}, archiveMember{"/a.csv", formatTable("2")}, archiveMember{"in.zip", buildZip()})
	checkIDs(t, directory, "names.tar", "2", "a later member has the same name", "in.zip: skipped")
	writeContainer(t, directory, "drop", archiveMember{"a.csv.bz2", compressBzip2(t, formatTable("1"))}, archiveMember{"b.zip", buildZip(feedMembers...)})
	checkIDs(t, directory, "drop", "1 1 2 3")
	runCommand(t, directory, "import drop --to drop/all.csv", 0, "4 written")
	runCommand(t, directory, "import drop --to drop/all.csv --force", 0, "4 written", "all.csv: skipped: it is the destination")
	clitest.Write(t, directory, "text.csv", "BZh9,id\nx,7\n")
	checkIDs(t, directory, "text.csv", "7")
}

func TestInvalidArchivesLoadNothing(t *testing.T) {
	table := archiveMember{"a.csv", formatTable("1")}
	zipped, tarred := buildZip(table, archiveMember{"b.csv", formatTable("2")}), buildTar(table, archiveMember{"b.csv", formatTable("2")})
	// modifyZip changes one byte of the last member's record in the central directory.
	modifyZip := func(offset int, mask byte) string {
		data := []byte(zipped)
		data[strings.LastIndex(zipped, "PK\x01\x02")+offset] ^= mask
		return string(data)
	}
	var oversized bytes.Buffer
	tar.NewWriter(&oversized).WriteHeader(&tar.Header{Name: "a.csv", Size: 65 << 30, Format: tar.FormatGNU})
	compressed := clitest.Gzip(tarred)
	for name, test := range map[string]struct{ content, expected string }{
		"truncated.zip":    {zipped[:len(zipped)-30], "truncated"},
		"encrypted.zip":    {modifyZip(8, 1), "b.csv: it is encrypted"},
		"method.zip":       {modifyZip(10, 1), "method 9"},
		"checksum.zip":     {modifyZip(16, 1), "checksum"},
		"empty.zip":        {buildZip(archiveMember{"a.pdf", "%PDF-"}), `no table file; it has "a.pdf"`},
		"member.tar":       {tarred[:1540], "truncated"},
		"boundary.tar":     {tarred[:1024], "truncated"},
		"concatenated.tar": {tarred + tarred, "after its end marker"},
		"trailer.tgz":      {compressed[:len(compressed)-4], "gzip data"},
		"oversized.tgz":    {clitest.Gzip(oversized.String()), "limit of 64 GiB"},
	} {
		directory := t.TempDir()
		clitest.Write(t, directory, name, test.content)
		if result := runCommand(t, directory, "import "+name+" --to -", 1, name, test.expected); result.Stdout != "" {
			t.Errorf("%s: loaded %q", name, result.Stdout)
		}
	}
}

func TestDownloadedArchives(t *testing.T) {
	var requestCount atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requestCount.Add(1)
		io.WriteString(w, clitest.Gzip(buildTar(feedMembers...)))
	}))
	defer server.Close()
	checkNoPassword(t, checkIDs(t, t.TempDir(), server.URL+"/feed.tgz?token=hunter2", "1 2 3", "/feed.tgz!/b.csv").Stderr)
	checkEqual(t, requestCount.Load(), 1)
	runCommand(t, t.TempDir(), "import "+server.URL+"/export --to -", 1, "it is an archive")
}

func TestArchiveWithManyMembers(t *testing.T) {
	directory := t.TempDir()
	var members []archiveMember
	var ids []string
	for i := range 600 {
		ids = append(ids, fmt.Sprint(1000+i))
		members = append(members, archiveMember{ids[i] + ".csv", formatTable(ids[i])})
	}
	writeContainer(t, directory, "many.tgz", members...)
	checkIDs(t, directory, "many.tgz", strings.Join(ids, " "))
}

func TestTableCodecReadsArchives(t *testing.T) {
	for _, name := range []string{"feed.zip", "feed.tar.gz"} {
		directory := t.TempDir()
		writeContainer(t, directory, name, feedMembers...)
		clitest.Write(t, directory, "in.conf", `input { file { path => "`+name+`" codec => table } } output { stdout { codec => json_lines } }`)
		checkEqual(t, extractIDs(runCommand(t, directory, "-f in.conf --once", 0, "README.txt: skipped").Stdout), "1 2 3")
		checkEqual(t, runCommand(t, directory, "-f in.conf --once", 0).Stdout, "")
	}
}

func TestTableCodecResumesInsideArchive(t *testing.T) {
	directory := t.TempDir()
	writeContainer(t, directory, "feed.zip", archiveMember{"a.csv", formatTable("1")}, archiveMember{"b.csv", formatTable("2") + "3,Bob\n4,Cy,extra\n5,Di\n"})
	clitest.Write(t, directory, "in.conf", `input { file { path => "feed.zip" codec => table } } output { file { path => "out.jsonl" } }`)
	runCommand(t, directory, "-f in.conf --once --on-error fail", 1, "feed.zip!/b.csv:4")
	runCommand(t, directory, "-f in.conf --once", 3)
	checkEqual(t, extractIDs(clitest.Read(t, directory, "out.jsonl")), "1 2 3 5")
}
