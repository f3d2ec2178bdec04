// Command release builds the archives for each system, and their checksums.
//
//	go run ./tools/release [-to FOLDER] [SYSTEM/ARCH...]
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"datastash/internal/base/version"
)

var systems = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

func main() {
	log.SetFlags(0)
	to := flag.String("to", "dist", "the folder for the archives")
	if flag.Parse(); flag.NArg() > 0 {
		systems = flag.Args()
	}
	if err := release(*to); err != nil {
		log.Fatal(err)
	}
}

func release(to string) error {
	if err := os.MkdirAll(to, 0o777); err != nil {
		return err
	}
	var sums []byte
	for _, system := range systems {
		goos, goarch, _ := strings.Cut(system, "/")
		name, data, err := archive(goos, goarch)
		if err == nil {
			err = os.WriteFile(filepath.Join(to, name), data, 0o666)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", system, err)
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
		log.Print(filepath.Join(to, name))
	}
	return os.WriteFile(filepath.Join(to, "SHA256SUMS"), sums, 0o666)
}

// archive packs one folder: the program, the manual, the examples and the licences.
func archive(goos, goarch string) (name string, data []byte, err error) {
	stage, err := os.MkdirTemp("", "release")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(stage)
	name = fmt.Sprintf("datastash_%s_%s_%s", version.Number, goos, goarch)
	if err := fill(filepath.Join(stage, name), append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)); err != nil {
		return "", nil, err
	}
	var out bytes.Buffer
	if goos == "windows" {
		z := zip.NewWriter(&out)
		err = errors.Join(z.AddFS(os.DirFS(stage)), z.Close())
		return name + ".zip", out.Bytes(), err
	}
	z := gzip.NewWriter(&out)
	t := tar.NewWriter(z)
	err = errors.Join(t.AddFS(os.DirFS(stage)), t.Close(), z.Close())
	return name + ".tar.gz", out.Bytes(), err
}

func fill(dir string, env []string) error {
	if err := goTool(env, nil, "build", "-trimpath", "-ldflags=-s -w", "-o", dir+string(filepath.Separator), "./cmd/datastash"); err != nil {
		return err
	}
	for _, folder := range []string{"docs", "examples"} {
		if err := os.CopyFS(filepath.Join(dir, folder), os.DirFS(folder)); err != nil {
			return err
		}
	}
	for _, file := range []string{"README.md", "CHANGELOG.md", "LICENSE", "NOTICE"} {
		if err := copyFile(file, filepath.Join(dir, file)); err != nil {
			return err
		}
	}
	return copyLicences(filepath.Join(dir, "licences"), env)
}

// copyLicences gathers the licence and notice files of each module that is linked.
func copyLicences(dir string, env []string) error {
	var list strings.Builder
	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}`
	if err := goTool(env, &list, "list", "-deps", "-f", format, "./cmd/datastash"); err != nil {
		return err
	}
	for line := range strings.Lines(list.String()) {
		module, source, _ := strings.Cut(strings.TrimSpace(line), " ")
		for _, pattern := range []string{"LICEN[CS]E*", "COPYING*", "NOTICE*"} {
			names, _ := fs.Glob(os.DirFS(source), pattern) // the patterns are valid
			for _, name := range names {
				if info, err := os.Stat(filepath.Join(source, name)); err == nil && info.IsDir() {
					continue
				}
				if err := copyFile(filepath.Join(source, name), filepath.Join(dir, module, name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.WriteFile(to, data, 0o666))
}

func goTool(env []string, out io.Writer, args ...string) error {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, out, os.Stderr
	return cmd.Run()
}
