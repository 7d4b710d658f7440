/** What the clients of catalogs and object stores share: drivers, and failures without secrets. */
@NullMarked
package dev.firn.catalog.internal.client;

import org.jspecify.annotations.NullMarked;
