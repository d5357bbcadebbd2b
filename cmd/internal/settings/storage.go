package settings

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

func (s *Settings) checkSource(Input) error {
	source := &s.Source.Storage
	if source.Type == "local" && !s.given("worker.minimumFileAge") {
		s.Worker.MinimumFileAge = 0
	}
	if source.isObjectStore() {
		for i, input := range s.Paths.Inputs {
			s.Paths.Inputs[i] = objectPath(input)
		}
	} else if slices.Contains(s.Paths.Inputs, "") {
		return s.problemf("paths.inputs", "an input is blank")
	}
	return s.checkStorage("source", source)
}

func (s *Settings) checkTarget(Input) error {
	target, paths := &s.Target.Storage, &s.Paths
	if paths.Bucket.Format != "" {
		if target.Type == "local" {
			return s.problemf("paths.bucket.format", "a local target has no buckets; make it the first folder of paths.path.format")
		}
		// The state needs a bucket that no record chooses.
		target.S3.Bucket = cmp.Or(target.S3.Bucket, paths.Bucket.DefaultName)
		target.Azure.Container = cmp.Or(target.Azure.Container, paths.Bucket.DefaultName)
	}
	if target.isObjectStore() {
		paths.Output, paths.State = objectPath(paths.Output), objectPath(paths.State)
	} else if paths.Output == "" {
		return s.problemf("paths.output", `is blank; the working folder is "."`)
	}
	return s.checkStorage("target", target)
}

func (s *Storage) isObjectStore() bool { return s.Type == "s3" || s.Type == "azure" }

// Bucket is that of S3 or the container of Azure, and blank for any other type.
func (s *Storage) Bucket() string {
	return map[string]string{"s3": s.S3.Bucket, "azure": s.Azure.Container}[s.Type]
}

func objectPath(name string) string { return path.Clean("/" + name)[1:] }

func (s *Settings) checkStorage(side string, storage *Storage) error {
	if s.lacksType(side, storage) {
		return s.problemf(side+".type", "is not set, although a bucket, container or name node is given: set it, if need be to local")
	}
	switch storage.Type {
	case "hdfs":
		return s.checkHDFS(side+".hdfs.", storage.HDFS)
	case "s3":
		return s.checkS3(side+".s3.", &storage.S3)
	case "azure":
		return s.checkAzure(side+".azure.", &storage.Azure)
	}
	return nil
}

// lacksType is true if a folder on this machine would be taken for the storage that was meant.
func (s *Settings) lacksType(side string, storage *Storage) bool {
	if s.given(side + ".type") {
		return false
	}
	// A variable is no slip beside a command that names a folder of its own, or that reads no source.
	hasOwnPath := s.origins["paths.output"].rank == fromFlag
	if side == "source" {
		hasOwnPath = s.origins["paths.inputs"].rank != fromFile
	}
	isMeant := s.origins[side+".s3.bucket"].rank == fromFile || !hasOwnPath
	return storage.S3.Bucket != "" && isMeant || storage.Azure.Container != "" || len(storage.HDFS.NameNodes) > 0
}

var nameNode = regexp.MustCompile(`^([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?$`)

func (s *Settings) checkHDFS(block string, hdfs HDFS) error {
	for _, node := range hdfs.NameNodes {
		if !nameNode.MatchString(node) {
			return s.problemf(block+"nameNodes", "%s is not host or host:port", shown(node))
		}
	}
	return nil
}

func (s *Settings) checkS3(block string, s3 *S3) error {
	variable := strings.ToUpper(strings.ReplaceAll(block, ".", "_"))
	switch {
	case s3.Endpoint == "":
		return s.problemf(block+"endpoint", "is needed, here or in %sENDPOINT; for AWS it is https://s3.amazonaws.com", variable)
	case s3.Bucket == "":
		return s.problemf(block+"bucket", "is needed, here or in %sBUCKET", variable)
	case strings.Contains(s3.Bucket, "/"):
		return s.problemf(block+"bucket", "is only the bucket's name; folders go in paths.inputs and paths.output")
	case s3.AccessToken != "" && s3.SecretKey == "":
		return s.problemf(block+"accessToken", "needs secretKey or %sSECRET_KEY with it", variable)
	case s3.AccessToken == "" && s3.SecretKey != "":
		return s.problemf(block+"secretKey", "needs accessToken or %sACCESS_TOKEN with it", variable)
	}
	if err := s.checkEndpoint(block+"endpoint", &s3.Endpoint); err != nil {
		return err
	}
	if parseLocation(s3.Endpoint).path != "/" {
		return s.problemf(block+"endpoint", "must end after the host and port; the bucket has its own setting")
	}
	return s.checkTimeouts(block, s3.Timeouts)
}

func (s *Settings) checkAzure(block string, azure *Azure) error {
	// The Azure portal hands out the endpoint and a SAS token as one URL.
	endpoint, token, _ := strings.Cut(azure.Endpoint, "?")
	azure.Endpoint, azure.SASToken = endpoint, cmp.Or(azure.SASToken, token)
	switch {
	case azure.Endpoint == "":
		return s.problemf(block+"endpoint", "is needed, as in https://ACCOUNT.blob.core.windows.net")
	case azure.Container == "":
		return s.problemf(block+"container", "is needed")
	case azure.AccountKey != "" && azure.AccountName == "":
		return s.problemf(block+"accountKey", "needs accountName with it")
	case azure.Password != "" && azure.Username == "":
		return s.problemf(block+"password", "needs username with it")
	}
	return cmp.Or(s.checkEndpoint(block+"endpoint", &azure.Endpoint), s.checkTimeouts(block, azure.Timeouts),
		atLeast(s, block+"responseTimeout", azure.ResponseTimeout, 0))
}

func (s *Settings) checkEndpoint(key string, endpoint *string) error {
	if !strings.Contains(*endpoint, "://") {
		*endpoint = "https://" + *endpoint
	}
	address, err := url.Parse(strings.TrimRight(*endpoint, "/"))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || strings.ContainsAny(*endpoint, "@?#") {
		return s.problemf(key, "the form is http[s]://host[:port], with no keys in it")
	}
	*endpoint = address.String()
	return nil
}
