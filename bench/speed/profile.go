package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// profileCPUTime is how long each job is sampled, so that all have equal weight.
const profileCPUTime = 5 * time.Second

// writeProfile runs the headline jobs with binary on data generated under root,
// and merges their CPU profiles into profilePath. It runs no peer.
func writeProfile(binary, root, profilePath string) {
	profileDir, err := os.MkdirTemp(root, "profiles")
	must(err)
	defer os.RemoveAll(profileDir)
	var paths []string
	for _, j := range headlines() {
		fmt.Fprint(os.Stderr, j.name, " ")
		s := j.stage(binary, filepath.Join(root, "large"), j.countRows())
		for elapsed := time.Duration(0); elapsed < profileCPUTime; {
			path := filepath.Join(profileDir, fmt.Sprint(len(paths), ".prof"))
			elapsed += s.runProfiled(j.ours, path)
			paths = append(paths, path)
		}
	}
	// The merged file replaces profilePath only if pprof succeeds.
	mergedPath := profilePath + ".tmp"
	defer os.Remove(mergedPath)
	output(".", append([]string{"go", "tool", "pprof", "-proto", "-output", mergedPath}, paths...)...)
	must(os.Rename(mergedPath, profilePath))
}

// runProfiled runs t once, writes its CPU profile to path and returns its CPU time.
func (s stage) runProfiled(t tool, path string) time.Duration {
	cmd := s.prepareCommand(t)
	cmd.Env = append(cmd.Env, "DATASTASH_CPU_PROFILE="+path)
	messages, err := cmd.CombinedOutput()
	if err != nil {
		must(fmt.Errorf("%s: %w: %.600s", cmd, err, messages))
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}
