//go:build unix

package files_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

func (f folder) pack(from, to string) {
	f.write(to, clitest.Gzip(f.read(from)))
	f.must(os.Remove(f.path(from)))
}

// shift makes room for app.log.1, as logrotate does.
func (f folder) shift(generations int) {
	for i := generations; i > 0; i-- {
		f.rename(fmt.Sprint("in/app.log.", i), fmt.Sprint("in/app.log.", i+1))
	}
}

var rotations = map[string]func(f folder, done int){
	"rename": func(f folder, done int) { f.rename("in/app.log", fmt.Sprint("in/app.log.", done+1)) },
	"shift": func(f folder, done int) {
		f.shift(done)
		f.rename("in/app.log", "in/app.log.1")
	},
	"dated": func(f folder, done int) { f.rename("in/app.log", fmt.Sprintf("in/app-2027-01-%02d.log", done+1)) },
	"copytruncate": func(f folder, done int) {
		f.shift(done)
		f.write("in/app.log.1", f.read("in/app.log"))
		f.must(os.Truncate(f.path("in/app.log"), 0))
	},
	"packed": func(f folder, done int) {
		f.rename("in/app.log", fmt.Sprint("in/app.log.", done+1))
		if done > 0 {
			f.pack(fmt.Sprint("in/app.log.", done), fmt.Sprint("in/app.log.", done, ".gz"))
		}
	},
}

func eachRotation(t *testing.T, test func(f folder, rotate func(folder, int))) {
	t.Parallel()
	for name, rotate := range rotations {
		for _, glob := range []string{"app.log", "app*"} {
			t.Run(name+"/"+glob, func(t *testing.T) { test(newFolder(t, `path => "in/`+glob+`"`+fromStart), rotate) })
		}
	}
}

func (f folder) awaitInAnyOrder(want string) {
	f.Helper()
	for deadline := time.Now().Add(30 * time.Second); len(f.read("out.txt")) < len(want) && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
}

func (f folder) expectInAnyOrder(want string) {
	f.Helper()
	counts := map[string]int{}
	for line := range strings.Lines(f.read("out.txt")) {
		counts[line]++
	}
	for line := range strings.Lines(want) {
		if counts[line] != 1 {
			f.Fatalf("%q came %d times; %d of %d bytes are there", line, counts[line], len(f.read("out.txt")), len(want))
		}
	}
	if len(f.read("out.txt")) != len(want) {
		f.Fatal("the output has lines that were never written")
	}
}

func TestRotationUnderAFastWriter(t *testing.T) {
	eachRotation(t, func(f folder, rotate func(folder, int)) {
		random, written := rand.New(rand.NewPCG(1, 2)), 1
		f.write("in/app.log", lines(0, 1))
		p := f.follow("caught up")
		for done := range 25 {
			file := f.open("in/app.log")
			for range 1 + random.IntN(40) {
				n := 1 + random.IntN(100)
				file.WriteString(lines(written, written+n))
				written += n
			}
			file.Close()
			rotate(f, done)
			time.Sleep(time.Duration(random.IntN(3)*random.IntN(8)) * time.Millisecond)
		}
		f.awaitInAnyOrder(lines(0, written))
		time.Sleep(1500 * time.Millisecond) // for any repeats
		f.stop(p)
		f.expectInAnyOrder(lines(0, written))
		f.append("in/app.log", "last\n")
		f.once()
		f.expectInAnyOrder(lines(0, written) + "last\n")
	})
}

func TestRotationBetweenRuns(t *testing.T) {
	eachRotation(t, func(f folder, rotate func(folder, int)) {
		f.write("in/app.log", lines(0, 10))
		f.once()
		for done := range 3 {
			f.append("in/app.log", lines(10+10*done, 20+10*done))
			rotate(f, done)
			time.Sleep(20 * time.Millisecond) // so that the files' times give their order
		}
		f.append("in/app.log", lines(40, 50))
		f.once()
		f.once()
		f.expectInAnyOrder(lines(0, 50))
	})
}

func TestLateWriteToARotatedFile(t *testing.T) {
	f := newFolder(t, `path => "in/app.log"`+fromStart)
	old := f.open("in/app.log")
	defer old.Close()
	old.WriteString("ping\n")
	p := f.follow("caught up")
	f.rename("in/app.log", "in/app.log.1")
	f.write("in/app.log", "ping\n")
	f.await("ping\nping\n")
	old.WriteString("late\n")
	f.await("ping\nping\nlate\n")
	f.stop(p)
}

func TestNeighboursAreNoGenerations(t *testing.T) {
	f := newFolder(t, `path => "in/sales.csv"`)
	f.write("in/sales.csv", "one\n")
	f.once()
	for _, name := range []string{"sales-2027.csv", "sales.csv.bak", "sales2.csv"} {
		f.write("in/"+name, "private\n")
	}
	f.write("in/sales.csv", "two\n")
	f.once()
	f.expect("one\ntwo\n")
}

func TestFilesKeepTheirHeadersThroughRotation(t *testing.T) {
	f := newFolder(t, "")
	f.config = `input { file { path => "in/a.csv" start_position => "beginning" } } filter { csv { autodetect_column_names => true } }
		output { file { path => "out.txt" codec => line { format => "%{id}=%{name}" } } }`
	f.write("in/a.csv", "id,name\n1,ann\n")
	p := f.follow("caught up")
	f.rename("in/a.csv", "in/a.csv.1")
	f.write("in/a.csv", "name,id\nbo,2\n")
	f.await("1=ann\n2=bo\n")
	f.stop(p)
	f.append("in/a.csv", "\"c\ny\",3\n")
	p = clitest.Start(t, f.dir, "-e", f.config)
	f.await("1=ann\n2=bo\n3=c\ny\n")
	f.stop(p)
}

func TestArchiveBesideItsRotatedFileRepeatsNothing(t *testing.T) {
	f := newFolder(t, `path => "in/app.log"`)
	f.write("in/app.log", lines(0, 10))
	f.once()
	f.append("in/app.log", lines(10, 20))
	f.rename("in/app.log", "in/app.log.1")
	f.write("copy", f.read("in/app.log.1"))
	f.pack("copy", "in/app.log.1.gz")
	f.write("in/app.log", lines(20, 30))
	f.once()
	f.must(os.Remove(f.path("in/app.log.1")))
	f.once()
	f.expect(lines(0, 30))
}

func TestCopyThatTheLastRunMissedIsFinished(t *testing.T) {
	f := newFolder(t, `path => "in/app.log"`)
	f.write("in/app.log", lines(0, 10))
	f.once()
	f.write("copy", lines(0, 20))
	f.write("in/app.log", lines(20, 30))
	f.once()
	f.rename("copy", "in/app.log.1")
	f.once()
	f.once()
	f.expectInAnyOrder(lines(0, 30))
}
