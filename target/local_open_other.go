//go:build !linux

package target

import "os"

func openInRoot(root, name string) (*os.File, error) { return os.OpenInRoot(root, name) }

func startWriting(*os.File) {}

func moveIfFree(string, string) (moved bool) { return false }
