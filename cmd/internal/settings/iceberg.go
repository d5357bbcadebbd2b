package settings

import (
	"cmp"
	"net"
	"path/filepath"
	"strings"
)

// Iceberg is the block "iceberg".
type Iceberg struct {
	Enable    bool    `yaml:"enable"`
	Warehouse string  `yaml:"warehouse"`
	Interval  Seconds `yaml:"interval"`
	Retention Days    `yaml:"retention"`
	// Listen is host:port, or blank for no REST catalog.
	Listen string `yaml:"listen"`
	Token  string `yaml:"token"`
}

// Warehouse is a place for tables.
type Warehouse struct {
	// Location is the address by which engines read it.
	Location string
	// Storage has the type, and the block of that type.
	Storage
	Root string
}

const warehouseKey = "iceberg.warehouse"

func (s *Settings) checkIceberg(Input) error {
	iceberg := s.Iceberg
	if iceberg.Warehouse == "" && (iceberg.Enable || iceberg.Listen != "") {
		return s.problemf(warehouseKey, "is needed with iceberg.enable or iceberg.listen")
	}
	host, port, _ := net.SplitHostPort(iceberg.Listen)
	if iceberg.Listen != "" && iceberg.Token == "" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return s.problemf("iceberg.listen", "reaches beyond this machine, so it needs iceberg.token or ICEBERG_TOKEN; 127.0.0.1:%s needs none", port)
	}
	return cmp.Or(atLeast(s, "iceberg.interval", iceberg.Interval, 1), atLeast(s, "iceberg.retention", iceberg.Retention, 0))
}

// Warehouse resolves a path or URL. The endpoint and the keys are those in the target's block of that type.
func (s *Settings) Warehouse(text string) (w Warehouse, err error) {
	place := parseLocation(text)
	container, account, _ := strings.Cut(place.host, "@")
	isObjectStore := container != "" && !strings.Contains(place.host, ":")
	w.Root = objectPath(place.path)
	w.Location = strings.TrimSuffix(place.scheme+"://"+place.host+"/"+w.Root, "/")
	switch {
	case text == "":
		return w, s.problemf(warehouseKey, "is needed: give --warehouse a folder, s3://BUCKET/FOLDER or abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER")
	case place.scheme == "" || place.scheme == "file" && place.host == "":
		w.Type = "local"
		if place.scheme == "file" && filepath.VolumeName(place.path[1:]) != "" { // as in file:///C:/lake
			place.path = place.path[1:]
		}
		w.Root, err = filepath.Abs(place.path)
		w.Location = "file:///" + strings.Trim(filepath.ToSlash(w.Root), "/")
	case place.scheme == "s3" && isObjectStore && account == "":
		w.Type, w.S3 = "s3", s.Target.S3
		w.S3.Bucket = container
		err = s.checkS3("target.s3.", &w.S3)
	case (place.scheme == "abfss" || place.scheme == "abfs") && isObjectStore && account != "":
		w.Type, w.Azure = "azure", s.Target.Azure
		w.Azure.Container = container
		err = s.checkAzure("target.azure.", &w.Azure)
	default:
		return w, s.problemf(warehouseKey, "takes a folder, s3://BUCKET/FOLDER or abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER, with no keys in it")
	}
	if strings.ContainsAny(w.Location, "#?") {
		return w, s.problemf(warehouseKey, "has # or ? in its address, where engines would cut it off")
	}
	return w, err
}

// CheckApart refuses a warehouse whose files would be taken for outputs or for source files.
func (s *Settings) CheckApart(w Warehouse) error {
	if w.isWithin(s.Target.Storage, s.Paths.Output) {
		return s.problemf(warehouseKey, "is inside the tree: give it a folder beside that")
	}
	for _, input := range s.Paths.Inputs {
		if w.isWithin(s.Source.Storage, input) {
			return s.problemf(warehouseKey, "is inside the input %s, where its manifests would be taken for source files", shown(input))
		}
	}
	return nil
}

func (w Warehouse) isWithin(storage Storage, folder string) bool {
	switch {
	case storage.Type != w.Type:
		return false
	case w.Type == "local":
		folder, _ = filepath.Abs(folder) // the warehouse's own path was made absolute
	case w.Type == "s3" && (w.S3.Bucket != storage.S3.Bucket || w.S3.Endpoint != storage.S3.Endpoint),
		w.Type == "azure" && (w.Azure.Container != storage.Azure.Container || w.Azure.Endpoint != storage.Azure.Endpoint):
		return false
	}
	relative, err := filepath.Rel(cmp.Or(folder, "."), cmp.Or(w.Root, "."))
	return err == nil && filepath.IsLocal(relative)
}
