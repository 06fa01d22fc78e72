<!-- No proxy and no password: connectd adds both outside the container. -->
<settings>
  <mirrors>
    <mirror>
      <id>company</id>
      <mirrorOf>*</mirrorOf>
      <url>https://packages.example.com/maven/</url>
    </mirror>
  </mirrors>
</settings>
