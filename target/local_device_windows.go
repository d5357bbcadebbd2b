package target

import (
	"path/filepath"
	"strings"
)

func sameFileSystem(a, b string) bool {
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return strings.EqualFold(filepath.VolumeName(a), filepath.VolumeName(b))
}
