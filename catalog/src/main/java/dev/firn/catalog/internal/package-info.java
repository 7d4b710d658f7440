/** Shared by Firn's modules. Not an API: it changes without notice. */
@NullMarked
package dev.firn.catalog.internal;

import org.jspecify.annotations.NullMarked;
