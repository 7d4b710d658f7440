/** Parquet and delete files into Arrow. Shared by Firn's modules, and not an API. */
@NullMarked
package dev.firn.feed.internal;

import org.jspecify.annotations.NullMarked;
