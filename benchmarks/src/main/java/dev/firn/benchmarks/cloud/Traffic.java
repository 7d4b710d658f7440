package dev.firn.benchmarks.cloud;

/**
 * Requests to a lake, by how they are priced, and the bytes on the wire. An average has fractions.
 *
 * @param catalog requests to the catalog
 * @param reads GET and HEAD requests to the store
 * @param writes PUT and POST requests to the store, and listings
 * @param deletes requests to the store that delete one object or many
 */
public record Traffic(
    double catalog,
    double catalogBytes,
    double reads,
    double writes,
    double deletes,
    double bytesRead,
    double bytesWritten) {

  public Traffic plus(Traffic other) {
    return new Traffic(
        catalog + other.catalog,
        catalogBytes + other.catalogBytes,
        reads + other.reads,
        writes + other.writes,
        deletes + other.deletes,
        bytesRead + other.bytesRead,
        bytesWritten + other.bytesWritten);
  }

  public Traffic times(double factor) {
    return new Traffic(
        catalog * factor,
        catalogBytes * factor,
        reads * factor,
        writes * factor,
        deletes * factor,
        bytesRead * factor,
        bytesWritten * factor);
  }
}
