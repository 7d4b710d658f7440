/** What a source, or its tables, snapshots or settings, can do beyond the minimum. */
@NullMarked
package dev.firn.source.ability;

import org.jspecify.annotations.NullMarked;
