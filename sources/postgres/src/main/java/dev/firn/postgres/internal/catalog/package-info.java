/**
 * Describes tables, manages the publication, and finds schema changes by comparing fingerprints.
 */
@NullMarked
package dev.firn.postgres.internal.catalog;

import org.jspecify.annotations.NullMarked;
