//! Finds hosts as every other program on this computer does. iroh's own resolver misses a VPN's split DNS, and name
//! servers such as `fe80::1%en0`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use futures_util::future::BoxFuture;
use iroh::dns::{BoxIter, DnsError, DnsResolver, Resolver, TxtRecordData};
use n0_error::AnyError;

const TEXT_LOOKUP_TAKES: Duration = Duration::from_secs(5);

type Lookup<T> = BoxFuture<'static, Result<BoxIter<T>, DnsError>>;

#[derive(Debug)]
pub struct SystemResolver {
    /// The system's call gives only addresses.
    for_text: DnsResolver,
}

impl SystemResolver {
    pub fn new() -> Self {
        Self { for_text: DnsResolver::builder().with_system_defaults().disable_fallback().build() }
    }
}

fn addresses<T: Send + 'static>(host: String, of_family: fn(IpAddr) -> Option<T>) -> Lookup<T> {
    Box::pin(async move {
        // With its final dot a name is not found in the hosts file.
        let found = tokio::net::lookup_host((host.trim_end_matches('.'), 0)).await.map_err(AnyError::from_std)?;
        let found: Vec<T> = found.filter_map(|address| of_family(address.ip())).collect();
        Ok(Box::new(found.into_iter()) as BoxIter<T>)
    })
}

impl Resolver for SystemResolver {
    fn lookup_ipv4(&self, host: String) -> Lookup<Ipv4Addr> {
        addresses(host, |ip| if let IpAddr::V4(ip) = ip { Some(ip) } else { None })
    }

    fn lookup_ipv6(&self, host: String) -> Lookup<Ipv6Addr> {
        addresses(host, |ip| if let IpAddr::V6(ip) = ip { Some(ip) } else { None })
    }

    fn lookup_txt(&self, host: String) -> Lookup<TxtRecordData> {
        let resolver = self.for_text.clone();
        Box::pin(async move {
            let records: Vec<_> = resolver.lookup_txt(host, TEXT_LOOKUP_TAKES).await?.collect();
            Ok(Box::new(records.into_iter()) as BoxIter<_>)
        })
    }

    fn clear_cache(&self) {
        self.for_text.clear_cache();
    }

    fn reset(&self) -> Box<dyn Resolver> {
        Box::new(Self::new())
    }
}
