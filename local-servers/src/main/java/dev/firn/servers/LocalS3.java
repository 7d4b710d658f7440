package dev.firn.servers;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.Daemon;
import dev.firn.servers.process.LocalServerException;
import dev.firn.servers.process.Loopback;
import dev.firn.servers.process.ProcessDaemon;
import dev.firn.servers.programs.ContainerDaemon;
import dev.firn.servers.programs.ServerProgram;
import java.io.File;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** SeaweedFS as an S3 service. It takes path-style requests, signed with its one pair of keys. */
public final class LocalS3 extends LocalServer {
  public static final String ACCESS_KEY = "firn-access-key";
  public static final String SECRET_KEY = "firn-secret-key";
  public static final String REGION = "us-east-1";

  private static final ServerProgram WEED =
      new ServerProgram(
          "SeaweedFS",
          "weed",
          "FIRN_WEED",
          "chrislusf/seaweedfs:4.18",
          "seaweedfs=4.18",
          file -> true);
  private static final Map<String, String> VARIABLES =
      Map.of(
          "AWS_ACCESS_KEY_ID",
          ACCESS_KEY,
          "AWS_SECRET_ACCESS_KEY",
          SECRET_KEY,
          "AWS_EC2_METADATA_DISABLED",
          "true",
          // Each bucket would start with seven volumes.
          "WEED_MASTER_VOLUME_GROWTH_COPY_1",
          "1");

  private final int filerPort;

  private LocalS3(Daemon daemon, int port, int filerPort) {
    super(daemon, port);
    this.filerPort = filerPort;
  }

  /** Returns once objects can be written. */
  public static LocalS3 start() {
    int port = Loopback.freePort();
    int filerPort = Loopback.freePort();
    List<String> words =
        new ArrayList<>(
            List.of(
                "server",
                "-s3",
                "-ip=" + Loopback.HOST,
                "-s3.port=" + port,
                "-filer.port=" + filerPort,
                "-s3.port.iceberg=0",
                "-master.telemetry=false",
                "-master.peers=none",
                "-master.volumeSizeLimitMB=256",
                "-volume.max=2000",
                "-volume.minFreeSpace=0",
                "-volume.preStopSeconds=0"));
    for (String other : List.of("master", "volume")) {
      words.add("-" + other + ".port=" + Loopback.freePort());
    }
    for (String part : List.of("master", "volume", "filer", "s3")) {
      int grpcPort = Loopback.freePort();
      words.add("-" + part + ".port.grpc=" + grpcPort);
      // SeaweedFS puts these there whatever it is told, and leaves them.
      new File("/tmp/seaweedfs-" + part + "-grpc-" + grpcPort + ".sock").deleteOnExit();
    }
    Optional<Path> weed = WEED.find();
    words.add("-ip.bind=" + (weed.isPresent() ? Loopback.HOST : ContainerDaemon.ANY_ADDRESS));
    Daemon daemon =
        weed.isPresent()
            ? ProcessDaemon.create(WEED.title(), folder -> command(weed.get(), words, folder))
            : new ContainerDaemon(WEED, words, VARIABLES, port, filerPort);
    return started(new LocalS3(daemon, port, filerPort));
  }

  private static ProcessBuilder command(Path weed, List<String> words, Path folder) {
    ProcessBuilder command =
        Commands.of(
            weed,
            words,
            "-dir=" + folder,
            "-filer.localSocket=" + folder.resolve("filer.socket"),
            "-s3.localSocket=" + folder.resolve("s3.socket"));
    command.environment().keySet().removeIf(name -> name.matches("(AWS|WEED)_.*"));
    command.environment().putAll(VARIABLES);

    return command;
  }

  public String endpoint() {
    return "http://" + address();
  }

  public void createBucket(String name) {
    if (!name.matches("[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]")) {
      throw new IllegalArgumentException("S3 allows no bucket named " + name);
    }
    if (!askFiler("POST", "/buckets/" + name + "/", new byte[0])) {
      throw new LocalServerException("Cannot create the bucket " + name + ". Does it exist?");
    }
  }

  @Override
  boolean isReady() {
    return askFiler("PUT", "/ready", new byte[] {1});
  }

  // The filer holds the buckets as folders, and needs no signature.
  private boolean askFiler(String method, String path, byte[] body) {
    try {
      URI uri = URI.create("http://" + Loopback.HOST + ":" + filerPort + path);
      var request = (HttpURLConnection) uri.toURL().openConnection(Proxy.NO_PROXY);
      request.setRequestMethod(method);
      request.setReadTimeout(30_000);
      if (body.length > 0) {
        request.setDoOutput(true);
        request.getOutputStream().write(body);
      }
      boolean created = request.getResponseCode() == HttpURLConnection.HTTP_CREATED;
      request.disconnect();
      return created;
    } catch (IOException e) {
      return false;
    }
  }
}
