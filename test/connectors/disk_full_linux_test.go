package connectors_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

// mountSmallDisk returns the path of a 3 MiB tmpfs, which is mounted in the namespace of a child process.
func mountSmallDisk(t *testing.T) string {
	dir := t.TempDir()
	cmd := exec.Command(clitest.RequireExecutable(t, "unshare"), "-rm", "sh", "-c", `mount -t tmpfs -o size=3m tmpfs "$0" && echo mounted && read -r _`, dir)
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stdin.Close()
		cmd.Wait()
	})
	if !bufio.NewScanner(stdout).Scan() {
		t.Skip("this system does not allow a tmpfs in a user namespace")
	}
	return fmt.Sprintf("/proc/%d/root%s", cmd.Process.Pid, dir)
}

func getQueueFlags(disk string) []string {
	return []string{"--queue.type", "persisted", "--queue.drain", "--path.queue", disk}
}

// fillDisk takes all free space, until the returned function is called.
func fillDisk(t *testing.T, disk string) (free func()) {
	path := filepath.Join(disk, "filler")
	if err := os.WriteFile(path, make([]byte, 4<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("expected ENOSPC, got %v", err)
	}
	return func() { os.Remove(path) }
}

func makePaddedRows(first, last int) []string {
	rows := numbered(first, last)
	for i := range rows {
		rows[i] += strings.Repeat("x", 2000)
	}
	return rows
}

// postUntilDiskFull posts bodies of several blocks, and returns the rows that were acknowledged.
func postUntilDiskFull(t *testing.T, r *run) (accepted []string) {
	for rows := range slices.Chunk(makePaddedRows(0, 2000), 200) {
		status := post(r.addr, joined(rows))
		if status == 503 && accepted != nil {
			r.awaitLog("is full")
			return accepted
		} else if status != 200 {
			t.Fatalf("got status %d", status)
		}
		accepted = append(accepted, rows...)
	}
	t.Fatal("no request got 503")
	return nil
}

func TestFullDiskRejectsWholeRequestsUntilDeliveryFreesSpace(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	r := serve(t, t.TempDir(), httpInput("codec => line")+g.output, getQueueFlags(mountSmallDisk(t))...)
	accepted := postUntilDiskFull(t, r)
	g.open()
	retried := makePaddedRows(len(accepted), len(accepted)+200)
	r.await("status 200", func() bool { return post(r.addr, joined(retried)) == 200 })
	r.stop()
	exactly(t, g.messages(), slices.Concat(accepted, retried))
	contains(t, r.Stderr.String(), "intake resumes")
}

func TestFullDiskLeavesValidSegmentsAfterACrash(t *testing.T) {
	t.Parallel()
	dir, flags := t.TempDir(), getQueueFlags(mountSmallDisk(t))
	r := serve(t, dir, httpInput("codec => line")+newGate(t).output, flags...)
	accepted := postUntilDiskFull(t, r)
	r.crash()
	for range 2 {
		g := newGate(t)
		g.open()
		r = serve(t, dir, httpInput("codec => line")+g.output, flags...)
		r.stop()
		exactly(t, g.messages(), accepted)
		accepted = nil
	}
}

func TestFullDiskDelaysTheBeatsAcknowledgement(t *testing.T) {
	t.Parallel()
	disk := mountSmallDisk(t)
	r := serve(t, t.TempDir(), beatsInput("")+toLines, getQueueFlags(disk)...)
	free := fillDisk(t, disk)
	rows, result := numbered(0, 100), make(chan error, 1)
	client := beat(dial(t, "tcp", r.addr))
	go func() {
		_, err := client.Send(beatRows(rows))
		result <- err
	}()
	r.awaitLog("is full")
	select {
	case err := <-result:
		t.Fatalf("the batch was answered on a full disk: %v", err)
	case <-time.After(300 * time.Millisecond):
	}
	free()
	if err := <-result; err != nil {
		t.Fatal(err)
	}
	r.stop()
	exactly(t, r.lines(), rows)
}

func TestFullDiskBlocksTCPWithoutLoss(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	t.Parallel()
	g, rows := newGate(t), makePaddedRows(0, 4000)
	r := serve(t, t.TempDir(), tcpInput("")+g.output, getQueueFlags(mountSmallDisk(t))...)
	go io.WriteString(dial(t, "tcp", r.addr), joined(rows))
	r.awaitLog("is full")
	g.open()
	r.await("all rows", func() bool { return len(g.messages()) >= len(rows) })
	r.stop()
	exactly(t, g.messages(), rows)
}

func TestStopOnAFullDiskReportsUnqueuedRows(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	t.Parallel()
	disk := mountSmallDisk(t)
	r := serve(t, t.TempDir(), tcpInput("")+toLines, getQueueFlags(disk)...)
	fillDisk(t, disk)
	send(t, r.addr, "row\n")
	r.awaitLog("is full")
	result := r.Stop(syscall.SIGTERM)
	if result.Status != 1 {
		t.Errorf("got exit status %d, expected 1", result.Status)
	}
	contains(t, result.Stderr, "are not queued")
}
