package main

import (
	"io/fs"
	"maps"
	"os"
	"testing"
)

func TestCommittedExamplesAreTheGeneratedOnes(t *testing.T) {
	generated := t.TempDir()
	if err := write(generated); err != nil {
		t.Fatal(err)
	}
	if !maps.Equal(readTree(t, generated), readTree(t, "../topics")) {
		t.Error("examples/topics is out of date: remove it, then go run ./examples/generate examples/topics")
	}
}

func readTree(t *testing.T, folder string) map[string]string {
	t.Helper()
	files, tree := map[string]string{}, os.DirFS(folder)
	err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, path)
		files[path] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
